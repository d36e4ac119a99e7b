SELECT host.email, count(*) AS guests
FROM users guest JOIN users host ON host.id = guest.invited_by
WHERE guest.country <> host.country
GROUP BY host.email ORDER BY guests DESC, email LIMIT 20;
