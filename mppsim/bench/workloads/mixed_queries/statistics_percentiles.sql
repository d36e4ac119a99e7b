SELECT status, percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds) AS median,
       percentile_disc(0.99) WITHIN GROUP (ORDER BY bytes) AS largest
FROM events GROUP BY status ORDER BY status;
