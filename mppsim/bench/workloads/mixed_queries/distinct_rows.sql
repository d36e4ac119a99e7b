SELECT count(*) AS visits
FROM (SELECT DISTINCT user_id, happened::date, kind FROM events) AS visits;
