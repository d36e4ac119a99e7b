SELECT email, name FROM users ORDER BY name, email LIMIT 20 OFFSET 5000;
