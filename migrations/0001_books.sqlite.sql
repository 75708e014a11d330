CREATE TRIGGER ledger_entry_no_update BEFORE UPDATE ON ledger_entry
BEGIN SELECT RAISE(ABORT, 'ledger_entry is append-only'); END;

CREATE TRIGGER ledger_entry_no_delete BEFORE DELETE ON ledger_entry
BEGIN SELECT RAISE(ABORT, 'ledger_entry is append-only'); END;

CREATE TRIGGER deposit_history_no_update BEFORE UPDATE ON deposit_history
BEGIN SELECT RAISE(ABORT, 'deposit_history is append-only'); END;

CREATE TRIGGER deposit_history_no_delete BEFORE DELETE ON deposit_history
BEGIN SELECT RAISE(ABORT, 'deposit_history is append-only'); END;

CREATE TRIGGER manual_act_no_update BEFORE UPDATE ON manual_act
BEGIN SELECT RAISE(ABORT, 'manual_act is append-only'); END;

CREATE TRIGGER manual_act_no_delete BEFORE DELETE ON manual_act
BEGIN SELECT RAISE(ABORT, 'manual_act is append-only'); END;

CREATE TRIGGER deposit_record_no_delete BEFORE DELETE ON deposit_record
BEGIN SELECT RAISE(ABORT, 'deposit_record is append-only'); END;

CREATE TRIGGER local_message_no_update BEFORE UPDATE ON local_message
BEGIN SELECT RAISE(ABORT, 'local_message is append-only'); END;
