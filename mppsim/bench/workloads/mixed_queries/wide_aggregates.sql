SELECT device, avg(level0) AS a0, avg(level1) AS a1, avg(level2) AS a2, min(level3) AS a3,
       min(level4) AS a4, max(level5) AS a5, max(level6) AS a6, sum(level7) AS a7,
       sum(level8) AS a8, count(level9) AS a9, sum(count0 + count1) AS b0,
       sum(count2 * count3) AS b1, max(count4) AS b2, avg(count5) AS b3, sum(count6) AS b4,
       min(count7 - count8) AS b5, sum(count9) AS b6, max(length(remark)) AS b7
FROM readings GROUP BY device ORDER BY device;
