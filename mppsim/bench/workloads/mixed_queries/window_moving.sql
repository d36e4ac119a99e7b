SELECT device, max(smooth) AS peak, min(ceiling) AS calm
FROM (
    SELECT device, avg(level1) OVER recent AS smooth, max(count9) OVER recent AS ceiling
    FROM readings
    WINDOW recent AS (PARTITION BY device ORDER BY id ROWS BETWEEN 20 PRECEDING AND CURRENT ROW)
) AS smoothed
GROUP BY device ORDER BY device;
