SELECT count(*) AS hits FROM events WHERE url LIKE 'https://ka%';
