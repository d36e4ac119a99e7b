SELECT id, happened, url, amount FROM events
WHERE status = 503 AND kind = 'buy' ORDER BY url, id;
