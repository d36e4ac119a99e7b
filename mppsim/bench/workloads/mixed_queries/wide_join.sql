SELECT r.*, u.email, u.name, u.born
FROM readings r JOIN users u ON u.id = r.count9
WHERE r.device < 10 ORDER BY r.id;
