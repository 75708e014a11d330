-- Not now(), which stands still while a transaction waits for its turn.
CREATE VIEW clock AS SELECT (EXTRACT(epoch FROM clock_timestamp()) * 1000)::bigint AS now_ms;

CREATE VIEW live_lease AS SELECT lease.* FROM lease, clock WHERE expires_at > now_ms;

CREATE VIEW expected_mark AS SELECT system_identifier # 'original'::regclass::oid::bigint AS mark FROM pg_control_system();
INSERT INTO original SELECT mark FROM expected_mark;
