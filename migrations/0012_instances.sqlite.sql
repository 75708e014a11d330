CREATE VIEW clock AS SELECT CAST(ROUND((julianday('now') - 2440587.5) * 86400000) AS INTEGER) AS now_ms;

CREATE VIEW live_lease AS SELECT lease.* FROM lease, clock WHERE expires_at > now_ms;

CREATE VIEW expected_mark AS SELECT 0 AS mark;
INSERT INTO original SELECT mark FROM expected_mark;
