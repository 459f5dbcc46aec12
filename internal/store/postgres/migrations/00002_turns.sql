-- Locks are taken in one order, so there is no deadlock: one task, then its conversation,
-- then its pauses, then audit records by key. A waiting task's row is read and never locked.
--
-- A connection keeps a function's plans. Sequential scans are off so that a plan made
-- while the tables were empty still uses the indexes when they are large.

-- +goose Up
-- +goose StatementBegin
CREATE FUNCTION sluice_record(
    _orchestrator text, _keys text[], _tenants text[], _tasks text[], _kinds text[], _actors text[],
    _times timestamptz[], _bodies bytea[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH given AS MATERIALIZED (
        SELECT *, nextval('sluice_audit_place') AS place
        FROM unnest(_keys, _tenants, _tasks, _kinds, _actors, _times, _bodies) AS r (key, tenant, task, kind, actor, at, body)
    )
    INSERT INTO sluice_audit (key, place, orchestrator, tenant_key, task_key, kind, actor_key, at, body)
    SELECT key, place, _orchestrator, tenant, task, kind, actor, at, body FROM given ORDER BY key, place
    ON CONFLICT DO NOTHING;
END $$;
-- +goose StatementEnd

-- Returns the conversation, locked; a new one if there is none.
-- +goose StatementBegin
CREATE FUNCTION sluice_lock_conversation(_orchestrator text, _key text, _user_key text, _now timestamptz)
RETURNS sluice_conversations LANGUAGE plpgsql AS $$
DECLARE
    c sluice_conversations;
BEGIN
    LOOP
        SELECT * INTO c FROM sluice_conversations WHERE key = _key FOR UPDATE;
        EXIT WHEN FOUND;
        INSERT INTO sluice_conversations (key, orchestrator, user_key, written_at) VALUES (_key, _orchestrator, _user_key, _now)
        ON CONFLICT DO NOTHING RETURNING * INTO c;
        EXIT WHEN FOUND;
    END LOOP;
    RETURN c;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION sluice_open_turn(
    _version integer, _orchestrator text, _key text, _tenant text, _task_id text,
    _tenant_key text, _user_key text, _context_key text, _conversation text, _names_context boolean,
    _snapshot bytea, _turn text, _envelope bytea, _now timestamptz, _take boolean, _max_waiting integer, _history boolean,
    _memories boolean, _submitted timestamptz,
    OUT admission text, OUT task sluice_tasks, OUT history bytea[], OUT tool_calls integer, OUT ahead text[],
    OUT summary bytea, OUT work_memory bytea, OUT workflow_state bytea, OUT user_record bytea
) LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    c sluice_conversations;
    u sluice_users;
BEGIN
    tool_calls := 0;
    SELECT * INTO u FROM sluice_users WHERE key = _user_key;
    admission := CASE WHEN _submitted <= u.forgotten_at THEN 'forgotten' WHEN _submitted IS NOT NULL AND u.erasing THEN 'erasing' END;
    IF admission IS NOT NULL THEN
        PERFORM FROM sluice_tasks WHERE key = _key AND turn = _turn;
        IF NOT FOUND THEN
            RETURN;
        END IF;
    END IF;

    LOOP
        INSERT INTO sluice_tasks (key, version, orchestrator, tenant, task_id, tenant_key, user_key, context_key,
            conversation, snapshot, turn, turns, opened_at)
        VALUES (_key, _version, _orchestrator, _tenant, _task_id, _tenant_key, _user_key, _context_key,
            _conversation, _snapshot, _turn, ARRAY[_turn], _now)
        ON CONFLICT DO NOTHING RETURNING * INTO task;
        EXIT WHEN FOUND;
        SELECT * INTO task FROM sluice_tasks WHERE key = _key FOR UPDATE;
        EXIT WHEN FOUND;
    END LOOP;

    admission := CASE
        WHEN task.user_key <> _user_key THEN 'not owner'
        WHEN _names_context AND task.context_key <> _context_key THEN 'wrong context'
        WHEN task.turn = _turn THEN 'run'
        WHEN _turn = ANY (task.turns) THEN 'repeat'
        WHEN task.turn IS NOT NULL THEN 'running'
        WHEN task.ended_at IS NOT NULL THEN 'finished'
        ELSE 'run'
    END;
    IF admission <> 'run' THEN
        RETURN;
    END IF;
    IF task.turn IS NULL THEN
        UPDATE sluice_tasks SET turn = _turn, turns = turns || _turn, opened_at = _now, state = 'WORKING'
        WHERE key = _key RETURNING * INTO task;
    END IF;

    c := sluice_lock_conversation(_orchestrator, task.conversation, _user_key, _now);
    IF _take AND _key <> ALL (c.line) AND cardinality(c.line) <= _max_waiting THEN
        UPDATE sluice_conversations SET line = line || _key WHERE key = c.key RETURNING * INTO c;
        IF c.line[1] <> _key THEN
            UPDATE sluice_tasks SET parked = _envelope WHERE key = _key RETURNING * INTO task;
        END IF;
    END IF;
    IF _take AND c.line[1] <> _key THEN
        admission := CASE WHEN _key = ANY (c.line) THEN 'parked' ELSE 'busy' END;
        ahead := ARRAY(SELECT (SELECT task_id FROM sluice_tasks WHERE key = other)
            FROM unnest(c.line[:coalesce(array_position(c.line, _key) - 1, cardinality(c.line))]) AS other);
        RETURN;
    END IF;
    tool_calls := c.tool_calls;
    IF _history THEN
        history := ARRAY(SELECT body FROM sluice_exchanges WHERE conversation = c.key ORDER BY place);
        summary := c.summary;
        work_memory := c.work;
        workflow_state := c.state;
    END IF;
    IF _memories THEN
        user_record := u.body;
    END IF;
END $$;
-- +goose StatementEnd

-- Returns the envelope to wake, or null.
-- +goose StatementBegin
CREATE FUNCTION sluice_close_turn(
    _version integer, _key text, _conversation text, _turn text, _snapshot bytea, _state text, _terminal boolean,
    _event_cursor bigint, _checkpoint bytea, _exchange bytea, _messages integer, _max_messages bigint, _max_bytes bigint,
    _tool_calls integer, _now timestamptz, _exchange_key text, _work bytea, _workflow_state bytea,
    _pauses text[], _queues text[], _roles text[], _pause_kinds integer[], _due timestamptz[], _records bytea[],
    _orchestrator text, _keys text[], _tenants text[], _tasks text[], _kinds text[], _actors text[],
    _times timestamptz[], _bodies bytea[]
) RETURNS bytea LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    c sluice_conversations;
    own text;
    owner text;
    resumed boolean;
BEGIN
    UPDATE sluice_tasks
    SET version = _version, snapshot = _snapshot, state = _state, event_cursor = _event_cursor, checkpoint = _checkpoint,
        turn = NULL, opened_at = NULL, parked = NULL, ended_at = CASE WHEN _terminal THEN _now END
    WHERE key = _key AND turn = _turn RETURNING conversation, user_key, cardinality(turns) > 1 INTO own, owner, resumed;

    IF FOUND THEN
        c := sluice_lock_conversation(_orchestrator, own, owner, _now);
        IF c.line[1] = _key THEN
            c.woken_at := CASE WHEN cardinality(c.line) > 1 THEN _now END;
            IF _work <> c.work THEN
                UPDATE sluice_conversations SET work = _work WHERE key = own;
            END IF;
            IF _workflow_state <> c.state THEN
                UPDATE sluice_conversations SET state = _workflow_state WHERE key = own;
            END IF;
            IF _exchange IS NOT NULL THEN
                INSERT INTO sluice_exchanges (conversation, key, messages, body) VALUES (own, _exchange_key, _messages, _exchange);
            END IF;
            IF _exchange IS NOT NULL OR _work IS NOT NULL OR _workflow_state IS NOT NULL THEN
                _max_bytes := _max_bytes - octet_length(c.summary) - octet_length(coalesce(_work, c.work))
                    - octet_length(coalesce(_workflow_state, c.state));
                DELETE FROM sluice_exchanges WHERE conversation = own AND place <= (
                    SELECT max(place) FROM (
                        SELECT place, sum(messages) OVER newer AS messages, sum(octet_length(body)) OVER newer AS bytes
                        FROM sluice_exchanges WHERE conversation = own WINDOW newer AS (ORDER BY place DESC)
                    ) AS totals WHERE messages > _max_messages OR bytes > _max_bytes);
            END IF;
        END IF;
        UPDATE sluice_conversations
        SET line = array_remove(line, _key), woken_at = c.woken_at, tool_calls = tool_calls + _tool_calls, written_at = _now
        WHERE key = own;
        _conversation := own;

        IF resumed THEN
            -- From pending (1) to closed (4).
            UPDATE sluice_pauses SET due_at = NULL, state = CASE state WHEN 1 THEN 4 ELSE state END, revision = revision + 1
            WHERE task = _key AND key <> ALL (coalesce(_pauses, '{}')) AND (state = 1 OR due_at IS NOT NULL);
        END IF;
        IF cardinality(_pauses) > 0 THEN
            INSERT INTO sluice_pauses (key, orchestrator, task, queue, role_key, kind, due_at, body)
            SELECT key, _orchestrator, _key, nullif(queue, ''), role, kind, due, body
            FROM unnest(_pauses, _queues, _roles, _pause_kinds, _due, _records) AS p (key, queue, role, kind, due, body)
            ON CONFLICT DO NOTHING;
        END IF;
    END IF;

    IF cardinality(_keys) > 0 THEN
        PERFORM sluice_record(_orchestrator, _keys, _tenants, _tasks, _kinds, _actors, _times, _bodies);
    END IF;
    RETURN (SELECT parked FROM sluice_tasks WHERE key = (
        SELECT line[1] FROM sluice_conversations WHERE key = _conversation AND woken_at IS NOT NULL));
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION sluice_fold(_key text, _from bytea, _to bytea, _through text)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM FROM sluice_conversations WHERE key = _key AND summary = _from FOR UPDATE;
    IF FOUND THEN
        DELETE FROM sluice_exchanges WHERE conversation = _key
        AND place <= (SELECT min(place) FROM sluice_exchanges WHERE conversation = _key AND key = _through);
    END IF;
    IF FOUND THEN
        UPDATE sluice_conversations SET summary = _to WHERE key = _key;
    END IF;
END $$;
-- +goose StatementEnd
