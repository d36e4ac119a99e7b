SELECT count(*) AS hits FROM events WHERE url ~ '^https://[b-m][a-z]+\.example/.*(ra|sto)/[0-9]{3}$';
