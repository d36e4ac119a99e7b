-- case: tables placed by the join key are joined where they are
-- lacks: Redistribute|Broadcast
SELECT count(*) FROM basket b JOIN line l ON l.basket_id = b.id;

-- case: a replicated table needs no motion
-- lacks: Redistribute|Broadcast
SELECT count(*) FROM buyer b JOIN zone z ON z.id = b.zone_id;

-- case: a small input is broadcast and built, whichever side it is written on
-- has: Hash\n +->  Broadcast Motion 3:3
-- lacks: Redistribute
SELECT sum(units) FROM product p JOIN line l ON l.product_id = p.id;

-- case: without broadcasts only the misplaced input moves
-- set: optimizer_enable_motion_broadcast = off
-- has: Hash Key: l.product_id
-- lacks: Broadcast|Hash Key: p.id
SELECT sum(units) FROM product p JOIN line l ON l.product_id = p.id;

-- case: the preserved side of an outer join is built if it is smaller, and never broadcast
-- has: Hash Right Join
-- lacks: Broadcast
SELECT count(*), count(k.id) FROM buyer b LEFT JOIN basket k ON k.buyer_id = b.id;

-- case: a semi join builds its outer side if that is smaller
-- has: Hash Right Semi Join
SELECT count(*) FROM basket b
WHERE b.day_id = 36600 AND EXISTS (SELECT 1 FROM line l WHERE l.basket_id = b.id AND l.units = 1);

-- case: the selective join comes first, however the query is written
-- has: Hash Cond: \(b.id = l.basket_id\)[\s\S]*Hash Cond: \(l.product_id = p.id\)
SELECT count(*), sum(b.day_id) FROM basket b JOIN line l ON l.basket_id = b.id
JOIN product p ON p.id = l.product_id WHERE p.brand = 3;

-- case: join_collapse_limit keeps the written order
-- set: join_collapse_limit = 1
-- has: Hash Cond: \(l.product_id = p.id\)[\s\S]*Hash Cond: \((b.id = )?l.basket_id
SELECT count(*), sum(b.day_id) FROM basket b JOIN line l ON l.basket_id = b.id
JOIN product p ON p.id = l.product_id WHERE p.brand = 3;

-- case: groups that are together already are aggregated in one phase
-- lacks: Partial HashAggregate|Redistribute
SELECT basket_id, sum(units) FROM line GROUP BY basket_id HAVING sum(units) > 23 AND min(price) > 249;

-- case: other groups are aggregated in two
-- has: Finalize HashAggregate[\s\S]*Motion[\s\S]*Partial HashAggregate
SELECT units, count(*), avg(price)::numeric(8,2) FROM line GROUP BY units;

-- case: unique groups are not aggregated twice
-- lacks: Partial HashAggregate
SELECT count(*) FROM (SELECT k FROM scattered GROUP BY k) s;

-- case: each segment sends only its top rows
-- has: Gather Motion.*\n +->  Sort\n.*\n +Top Rows: 7
SELECT k FROM scattered ORDER BY k LIMIT 5 OFFSET 2;

-- case: a limit is applied on the segments too
-- has: Gather Motion.*\n +->  Limit
SELECT count(*) FROM (SELECT k FROM scattered LIMIT 10) s;

-- case: a window runs on the segments, by its partition key
-- has: WindowAgg[\s\S]*Hash Key: basket.buyer_id
SELECT max(r) FROM (SELECT rank() OVER (PARTITION BY buyer_id ORDER BY id) AS r FROM basket) s;

-- case: a long series is shared out if its order cannot matter
-- has: Gather Motion 3:1[\s\S]*Function Scan
SELECT sum(g) FROM generate_series(1, 300000) g;

-- case: but not if it can
-- lacks: Motion
SELECT g FROM generate_series(1, 300000) g LIMIT 3 OFFSET 150000;

-- case: a volatile column of a replicated table is computed once
-- has: Gather Motion 1:1
SELECT count(DISTINCT r) FROM buyer b JOIN (SELECT id, random() AS r FROM zone) z ON z.id = b.zone_id;

-- case: each selective dimension filters the fact table, the most selective first
-- set: anser.cost_gate = off
-- set: anser.transfer = off
-- has: from day.id\n.*\n.*Consumer\)\n.*from product.id\n.*\n.*Seq Scan on line
-- prunes: 560000
SELECT count(*) FROM line l JOIN day d ON d.id = l.basket_id JOIN product p ON p.id = l.product_id
WHERE d.weekday < 7 AND d.year < 2005 AND p.brand < 30;

-- case: no filter where every row has a partner
-- lacks: Anser
-- refuses: filter from product.id to line.product_id: (9\d|100)% of the rows would pass
SELECT sum(units) FROM line l JOIN product p ON p.id = l.product_id;

-- case: nor directly below a join that looks its dense keys up as quickly
-- lacks: Anser
-- refuses: filter from product.id to line.product_id: \d\d% of the rows would pass
SELECT sum(units) FROM line l JOIN product p ON p.id = l.product_id WHERE p.brand < 40;

-- case: unless its bounds spare the scan whole blocks
-- prunes: 500000
SELECT sum(units) FROM line l JOIN basket b ON b.id = l.basket_id WHERE b.id % 2 = 0 AND b.id + 1 < 2000;

-- case: Anser's profiles place a join's filter all the same, below the build side's motion
-- set: anser.profile = classic
-- has: Broadcast Motion.*\n.*Anser Bloom Producer\)\n.*\n +Bloom Filter Size: 1048576 bytes
SELECT sum(units) FROM line l JOIN product p ON p.id = l.product_id;

-- case: a filter crosses a motion in one part for each partition
-- set: optimizer_enable_motion_broadcast = off
-- has: Hash Key: l.product_id\n.*Anser Bloom Consumer[\s\S]*\(partitioned\)
-- prunes: 590000
SELECT sum(units) FROM line l JOIN product p ON p.id = l.product_id WHERE p.brand = 3;

-- case: a filter reaches the table of a decorrelated subquery
-- set: anser.cost_gate = off
-- set: anser.transfer = off
-- prunes: 1180000
SELECT sum(l.price) FROM line l JOIN product p ON p.id = l.product_id
WHERE p.brand = 3 AND l.units < (SELECT avg(units) FROM line m WHERE m.product_id = p.id);

-- case: a filter reaches every branch of a union, on an expression too
-- set: anser.cost_gate = off
-- set: anser.transfer = off
-- prunes: 780000
SELECT count(*) FROM (SELECT product_id AS id FROM line UNION ALL SELECT buyer_id % 5000 FROM basket) u
JOIN product p ON p.id = u.id WHERE p.brand = 3;

-- case: a composite key is filtered by one column if that drops most rows
-- has: on l.product_id from
-- prunes: 550000
SELECT count(*) FROM line l JOIN (SELECT id, brand FROM product WHERE brand < 4) p
ON p.id = l.product_id AND p.brand = l.units;

-- case: and otherwise by one filter of tuples
-- set: anser.cost_gate = off
-- has: on l.product_id, l.units from
-- prunes: 550000
SELECT count(*) FROM line l JOIN (SELECT id, brand FROM product WHERE brand < 4) p
ON p.id = l.product_id AND p.brand = l.units;

-- case: an anti join does not filter the rows that it keeps
-- lacks: Anser
-- refuses: anti join returns rows that have no partner
SELECT count(*) FROM line l WHERE NOT EXISTS (SELECT 1 FROM product p WHERE p.id = l.product_id AND brand = 3);

-- case: transfer filters a build side by a table that is joined later
-- set: join_collapse_limit = 1
-- set: netem.link = 'rate 1gbit'
-- set: optimizer_enable_motion_broadcast = off
-- has: Transfer Slot
-- prunes: 780000
SELECT count(*), max(b.name) FROM buyer b JOIN basket k ON k.buyer_id = b.id
JOIN line l ON l.basket_id = k.id JOIN product p ON p.id = l.product_id WHERE p.brand = 3;

-- case: unless it is turned off
-- set: join_collapse_limit = 1
-- set: netem.link = 'rate 1gbit'
-- set: optimizer_enable_motion_broadcast = off
-- set: anser.transfer = off
-- lacks: Transfer Slot
SELECT count(*), max(b.name) FROM buyer b JOIN basket k ON k.buyer_id = b.id
JOIN line l ON l.basket_id = k.id JOIN product p ON p.id = l.product_id WHERE p.brand = 3;

-- case: no transfer where the joins' own filters do as much
-- lacks: Transfer Slot
SELECT count(*), sum(k.day_id) FROM basket k JOIN line l ON l.basket_id = k.id
JOIN product p ON p.id = l.product_id WHERE p.brand = 3;

-- case: v1 filters a scan directly under its join
-- set: anser.profile = classic
-- set: anser.placement = v1
-- prunes: 590000
SELECT sum(units) FROM line l JOIN product p ON p.id = l.product_id WHERE p.brand = 3;

-- case: v1 does not cross the probe side's motion
-- set: anser.placement = v1
-- set: optimizer_enable_motion_broadcast = off
-- lacks: Anser
SELECT sum(units) FROM line l JOIN product p ON p.id = l.product_id WHERE p.brand = 3;

-- case: v4 does
-- set: anser.placement = v4
-- set: optimizer_enable_motion_broadcast = off
-- prunes: 590000
SELECT sum(units) FROM line l JOIN product p ON p.id = l.product_id WHERE p.brand = 3;

-- case: v4 does not filter text
-- set: anser.placement = v4
-- set: anser.cost_gate = off
-- lacks: Anser
-- refuses: not of one integer
SELECT count(*) FROM buyer b JOIN zone z ON z.name = b.name;

-- case: rows are counted before they cross a slow link to an outer join
-- set: netem.link = 'rate 1gbit'
-- has: Join[\s\S]*Partial HashAggregate\n +Group Key: k.buyer_id
SELECT n, count(*) FROM (
  SELECT count(k.id) AS n FROM buyer b LEFT JOIN basket k ON k.buyer_id = b.id GROUP BY b.id
) s GROUP BY n;

-- case: unless eager aggregation is off
-- set: netem.link = 'rate 1gbit'
-- set: enable_eager_aggregate = off
-- lacks: Group Key: k.buyer_id
SELECT n, count(*) FROM (
  SELECT count(k.id) AS n FROM buyer b LEFT JOIN basket k ON k.buyer_id = b.id GROUP BY b.id
) s GROUP BY n;

-- case: no early groups that the join would discard
-- lacks: Group Key: l.product_id
-- refuses: early aggregate by line.product_id: it would read more rows
SELECT p.code, sum(l.units) FROM line l JOIN product p ON p.id = l.product_id WHERE brand = 3 GROUP BY 1;

-- case: no early groups of one row
-- refuses: early aggregate by basket.id: its key is unique
SELECT l.units, sum(k.day_id) FROM basket k JOIN line l ON l.basket_id = k.id GROUP BY 1;

-- case: force groups early wherever it is legal
-- set: enable_eager_aggregate = force
-- has: Group Key: l.product_id
SELECT p.code, sum(l.units) FROM line l JOIN product p ON p.id = l.product_id WHERE brand = 3 GROUP BY 1;

-- case: but not for an argument that could fail
-- set: enable_eager_aggregate = force
-- set: enable_grouped_joins = off
-- lacks: Group Key: l.product_id
-- refuses: could fail on a row that the join removes
SELECT p.code, sum(9 / l.units) FROM line l JOIN product p ON p.id = l.product_id WHERE brand = 3 GROUP BY 1;

-- case: a filter passes a grouping key
-- set: anser.cost_gate = off
-- has: Bloom Filter Size.*\n +->  Seq Scan on line
SELECT p.code, s.excess FROM product p
JOIN (SELECT product_id, 2 * sum(units - 2) AS excess FROM line GROUP BY 1) s ON s.product_id = p.id
WHERE p.brand = 3;

-- case: but not where part of a group could have a negative sum to take the root of
-- set: anser.cost_gate = off
-- lacks: Bloom Filter Size.*\n +->  Seq Scan on line
SELECT p.code, sqrt_sum::int FROM product p
JOIN (SELECT product_id, sqrt(sum(units - 2)) AS sqrt_sum FROM line GROUP BY 1) s ON s.product_id = p.id
WHERE p.brand = 3;

-- case: an input is broadcast and built at the size that transfer will give it
-- set: join_collapse_limit = 1
-- has: Broadcast Motion.*\n.*Consumer.*\n.*on k.buyer_id from buyer.id
-- lacks: Redistribute
-- prunes: 170000
SELECT sum(l.price * l.units), max(b.name) FROM buyer b JOIN line l ON l.product_id = b.id
JOIN basket k ON k.buyer_id = l.product_id AND k.day_id = l.units + 36500 WHERE b.zone_id < 2;

-- case: without transfer that input is not built, so that the join's own filter can thin it
-- set: join_collapse_limit = 1
-- set: anser.transfer = off
-- has: on k.buyer_id from line.product_id
SELECT sum(l.price * l.units), max(b.name) FROM buyer b JOIN line l ON l.product_id = b.id
JOIN basket k ON k.buyer_id = l.product_id AND k.day_id = l.units + 36500 WHERE b.zone_id < 2;

-- case: a scan that its join filters is grouped early below a wide key
-- set: join_collapse_limit = 1
-- has: Partial HashAggregate\n.*Group Key: l.basket_id\n.*Consumer
-- prunes: 400000
SELECT b.id, b.name, z.name, k.day_id, sum(l.units) FROM buyer b JOIN zone z ON z.id = b.zone_id
JOIN basket k ON k.buyer_id = b.id JOIN line l ON l.basket_id = k.id WHERE k.day_id < 36700
GROUP BY 1, 2, 3, 4;

-- case: inputs of many-to-many joins are grouped, and products are taken of their sums
-- has: Group Key: \w.(source|target)
SELECT count(*), sum(a.weight * c.weight), min(a.weight + b.weight)
FROM link a JOIN link b ON b.source = a.target JOIN link c ON c.source = b.target WHERE a.weight = 1;

-- case: so is the padded input of an outer join
-- has: Group Key: b.source
SELECT a.weight, count(*), count(b.weight), sum(coalesce(b.weight, 5))
FROM link a LEFT JOIN link b ON b.source = a.target GROUP BY 1;

-- case: an argument that could fail is computed only for rows that the join returns
-- has: Group Key: b.source
SELECT sum(b.weight), sum(1000 / (a.target - 1999)) FROM link a JOIN link b ON b.source = a.target AND b.source + a.target < 3998;

-- case: an inequality beside the key becomes running totals
-- has: WindowAgg
-- lacks: Join
SELECT count(*), sum(b.source) FROM link a JOIN link b ON b.target = a.target AND b.source > a.source;

-- case: joins that do not multiply rows stay as they are
-- lacks: Group Key
SELECT count(*), sum(l.units * p.brand) FROM line l JOIN product p ON p.id = l.product_id;

-- case: EXISTS with an inequality on a busy key needs only each key's extremes
-- has: Group Key: b.site
SELECT count(*) FROM visit a WHERE EXISTS (SELECT FROM visit b WHERE b.site = a.site AND b.page <> a.page);

-- case: with two inequalities it stops at the first partner
-- has: Hash Semi Join
SELECT count(*) FROM visit a
WHERE a.id < 50 AND EXISTS (SELECT FROM visit b WHERE b.site = a.site AND b.page <> a.page AND b.id <> a.id);

-- case: equal or both NULL is a key
-- has: Hash Cond: .*IS NOT DISTINCT FROM
SELECT count(*) FROM zone z JOIN link l ON nullif(z.id, 3) = nullif(l.weight, 4) OR nullif(l.weight, 4) IS NULL AND nullif(z.id, 3) IS NULL;

-- case: each arm of an OR is hashed, and a pair that meets two is returned once
-- has: Hash Arms
SELECT p.id, l.weight FROM product p LEFT JOIN link l ON p.id IN (l.source, l.target) WHERE p.id % 20 = 0;

-- case: an arm's key may fail for rows that the condition rules out
-- has: Hash Arms
SELECT count(*) FROM zone z JOIN link l ON z.id = l.source OR (l.weight > 0 AND z.id = 12 / l.weight);

-- case: an arm without a key leaves a nested loop
-- has: Nested Loop
SELECT count(*) FROM zone z JOIN link l ON z.id = l.source OR z.id < l.weight;

-- case: a triangle is closed by intersecting lists
-- has: Intersect Join
SELECT a.weight, count(*), sum(b.weight * c.weight) FROM link a JOIN link b ON b.source = a.target
JOIN link c ON c.source = b.target AND c.target = a.source WHERE a.source > 0 GROUP BY 1;

-- case: also in blocks, if its inputs do not fit
-- set: statement_mem = '1kB'
-- set: enable_intersect_join = force
-- has: Intersect Join
SELECT count(*) FROM link a JOIN link b ON b.source = a.target
JOIN link c ON c.source = b.target AND c.target = a.source WHERE a.source > 0;

-- case: so is a square, and a comparison across it goes to the scan that has equal columns
-- has: (?s)Intersect Join.*\(a.source < a.target\)
SELECT count(*) FROM link a JOIN link b ON b.source = a.target JOIN link c ON c.source = b.target
JOIN link d ON d.source = c.target AND d.target = a.source
WHERE a.source < b.source AND b.source <> d.source AND a.source > 1;

-- case: a cycle of foreign keys is not
-- lacks: Intersect Join
SELECT count(*) FROM line l JOIN basket k ON k.id = l.basket_id
JOIN product p ON p.id = l.product_id AND p.brand = k.buyer_id;

-- case: a busy key's rows are dealt out, and its partners copied
-- set: optimizer_enable_motion_broadcast = off
-- has: (?s)Busy Keys: 1 dealt out.*Busy Keys: 1 copied
SELECT v.page, b.name FROM visit v LEFT JOIN buyer b ON b.id = v.site;

-- case: EXISTS may close a triangle
-- has: Intersect Join
SELECT count(*) FROM link a JOIN link b ON b.source = a.target
WHERE EXISTS (SELECT FROM link c WHERE c.source = a.source AND c.target = b.target);

-- case: and a subquery needs only the paths that an outer row closes
-- set: enable_intersect_join = force
-- has: Intersect Join
SELECT weight, sum((
  SELECT count(*) FROM link a JOIN link b ON b.source = a.target WHERE a.source = c.source AND b.target = c.target
)) FROM link c WHERE weight < 2 AND source > 0 GROUP BY 1;

-- case: a shared CTE is filtered by the union of what its readers want, ahead of a costly condition
-- has: on product.brand from buyer.zone_id \(\w+\) or buyer.zone_id \(\w+\)
-- prunes: 590000
WITH sold AS (
    SELECT brand, units, sum(price) AS total FROM line JOIN product ON id = product_id
    WHERE price / units BETWEEN 0.75 AND 30 GROUP BY 1, 2
)
SELECT a.units, a.total - b.total FROM sold a JOIN sold b USING (units)
WHERE a.brand IN (SELECT zone_id FROM buyer x WHERE id = 3)
AND b.brand IN (SELECT zone_id FROM buyer y WHERE id = 4);

-- case: but not if one reader wants every row
-- lacks: on product.brand
WITH sold AS (SELECT brand, sum(price) AS total FROM line JOIN product ON id = product_id GROUP BY 1)
SELECT total / (SELECT sum(total) FROM sold) FROM sold
WHERE brand IN (SELECT zone_id FROM buyer WHERE id = 3);

-- case: a filter goes ahead of an IN list on text that has no dictionary
-- prunes: 100000
SELECT count(*) FROM review JOIN product ON id = product_id WHERE brand < 10 AND body IN ('good', 'bad');

-- case: every combination of a cycle's blocks is joined
-- set: statement_mem = '1kB'
-- set: enable_intersect_join = force
-- has: Intersect Join
SELECT count(*), sum(b.units), sum(c.id) FROM basket a JOIN line b ON b.basket_id = a.id
JOIN basket c ON c.id = a.buyer_id AND c.buyer_id = b.product_id;

-- case: a join places its rows for a grouping above it that would move nearly all of them
-- has: Hash Key: l.product_id
-- lacks: Broadcast|Partial HashAggregate
SELECT p.id, p.code, l.price, l.units, count(*) FROM line l JOIN product p ON p.id = l.product_id
GROUP BY 1, 2, 3, 4;
