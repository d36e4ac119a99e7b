SELECT upper(split_part(email, '@', 2)) AS domain, count(*) AS users,
       max(length(name || ' <' || email || '>')) AS longest
FROM users GROUP BY 1 ORDER BY 1;
