SELECT id, url FROM events ORDER BY url, id LIMIT 100;
