CREATE TRIGGER ledger_operation_no_update BEFORE UPDATE ON ledger_operation
BEGIN SELECT RAISE(ABORT, 'ledger_operation is append-only'); END;

CREATE TRIGGER ledger_operation_no_delete BEFORE DELETE ON ledger_operation
BEGIN SELECT RAISE(ABORT, 'ledger_operation is append-only'); END;

CREATE TRIGGER freeze_record_resolves_once BEFORE UPDATE ON freeze_record WHEN OLD.status <> 'open'
BEGIN SELECT RAISE(ABORT, 'freeze_record is append-only once resolved'); END;

CREATE TRIGGER freeze_record_no_delete BEFORE DELETE ON freeze_record
BEGIN SELECT RAISE(ABORT, 'freeze_record is append-only'); END;
