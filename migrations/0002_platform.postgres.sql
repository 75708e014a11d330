CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_operation EXECUTE FUNCTION refuse_change();
CREATE TRIGGER never_deleted BEFORE DELETE OR TRUNCATE ON freeze_record EXECUTE FUNCTION refuse_change();
CREATE TRIGGER resolves_once BEFORE UPDATE ON freeze_record
FOR EACH ROW WHEN (OLD.status <> 'open') EXECUTE FUNCTION refuse_change();
