SELECT count(*) AS cliques
FROM follows ab JOIN follows bc ON bc.source = ab.target
JOIN follows ac ON ac.source = ab.source AND ac.target = bc.target
JOIN follows cd ON cd.source = bc.target
JOIN follows ad ON ad.source = ab.source AND ad.target = cd.target
JOIN follows bd ON bd.source = ab.target AND bd.target = cd.target
WHERE ab.source < ab.target AND bc.source < bc.target AND cd.source < cd.target;
