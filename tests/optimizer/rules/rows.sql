INSERT INTO a VALUES
    (1, 1, 0, 'p'), (2, 1, 2, 'q'), (3, 2, 1, NULL), (4, NULL, 5, 'p'), (5, 7, NULL, '5'), (6, 3, 3, 'r');
INSERT INTO b VALUES
    (1, 1, 2, 0.5), (2, 1, NULL, 1.5), (3, 2, 1, NULL), (4, NULL, 3, 4), (5, 9, 0, 2), (6, 2, 4, 2);
INSERT INTO c VALUES (1, 1, 1.50), (2, 2, NULL), (3, 2, 3.00), (4, 5, 0.25);
