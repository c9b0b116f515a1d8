SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.toolhand_artifacts (
    owner text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    name text NOT NULL,
    mime_type text NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.toolhand_events (
    log_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    event text NOT NULL
);
CREATE TABLE public.toolhand_format (
    version integer NOT NULL
);
CREATE TABLE public.toolhand_logs (
    id text NOT NULL COLLATE pg_catalog."C",
    user_id text COLLATE pg_catalog."C",
    session text,
    seq bigint DEFAULT 0 NOT NULL,
    checkpoint bigint DEFAULT 0 NOT NULL,
    holder text NOT NULL,
    last_holder text,
    expires_at double precision NOT NULL,
    updated_at double precision
);
CREATE TABLE public.toolhand_receipts (
    slot text NOT NULL COLLATE pg_catalog."C",
    token text NOT NULL,
    used_at double precision NOT NULL
);
CREATE TABLE public.toolhand_runs (
    ordinal bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    log_id text NOT NULL COLLATE pg_catalog."C",
    user_id text COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    record text NOT NULL
);
ALTER TABLE public.toolhand_runs ALTER COLUMN ordinal ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.toolhand_runs_ordinal_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.toolhand_state (
    owner text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    version text NOT NULL,
    value text NOT NULL
);
INSERT INTO public.toolhand_artifacts VALUES ('log:session:3:ann:paused', 'receipt.txt', 0, 'receipt.txt', 'text/plain', '\x726563656970742031');
INSERT INTO public.toolhand_artifacts VALUES ('log:session:3:bob:delegated', 'receipt.txt', 0, 'receipt.txt', 'text/plain', '\x726563656970742032');
INSERT INTO public.toolhand_artifacts VALUES ('log:run:sessionless', 'receipt.txt', 0, 'receipt.txt', 'text/plain', '\x726563656970742033');
INSERT INTO public.toolhand_artifacts VALUES ('log:session:3:dan:finished', 'receipt.txt', 0, 'receipt.txt', 'text/plain', '\x726563656970742034');
INSERT INTO public.toolhand_artifacts VALUES ('log:session:3:eve:upload', 'café.csv', 0, 'café.csv', 'text/csv', '\x6e616d653b70726963650d0a436166e93b332c353020800d0a');
INSERT INTO public.toolhand_events VALUES ('session:3:ann:paused', 0, '{"type":"run_started","runId":"paused","agent":"Bank","at":1798896052741,"entry":"Bank","input":[{"role":"user","content":"[[\"topUp\",{\"cents\":500}],[\"refund\",{\"cents\":200}]]"}],"key":"57e49680-c825-4ab6-a345-bab961f1270f","maxTurns":20}');
INSERT INTO public.toolhand_events VALUES ('session:3:ann:paused', 1, '{"type":"model_replied","item":{"role":"assistant","content":"","calls":[{"id":"call-1-0","name":"topUp","arguments":"{\"cents\":500}"},{"id":"call-1-1","name":"refund","arguments":"{\"cents\":200}"}]},"callIds":["57e49680-c825-4ab6-a345-bab961f1270f.1","57e49680-c825-4ab6-a345-bab961f1270f.2"],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"paused","agent":"Bank","at":1798896052763}');
INSERT INTO public.toolhand_events VALUES ('session:3:ann:paused', 2, '{"type":"tool_started","callId":"57e49680-c825-4ab6-a345-bab961f1270f.1","toolName":"topUp","arguments":"{\"cents\":500}","runId":"paused","agent":"Bank","at":1798896052779}');
INSERT INTO public.toolhand_events VALUES ('session:3:ann:paused', 3, '{"type":"tool_finished","callId":"57e49680-c825-4ab6-a345-bab961f1270f.1","toolName":"topUp","output":"500","ms":66,"artifacts":["receipt.txt"],"stateKeys":["app:receipts","topped","user:wallet"],"runId":"paused","agent":"Bank","at":1798896052856}');
INSERT INTO public.toolhand_events VALUES ('session:3:ann:paused', 4, '{"type":"approval_requested","callId":"57e49680-c825-4ab6-a345-bab961f1270f.2","toolName":"refund","arguments":{"cents":200},"fingerprint":"dQULTZoPCozt_Y4Sm064c9E7jmF_0ocJlGlx4WXZ4C0","runId":"paused","agent":"Bank","at":1798896052887}');
INSERT INTO public.toolhand_events VALUES ('session:3:ann:paused', 5, '{"type":"run_paused","approvals":[{"callId":"57e49680-c825-4ab6-a345-bab961f1270f.2","toolName":"refund","arguments":{"cents":200}}],"runId":"paused","agent":"Bank","at":1798896052902}');
INSERT INTO public.toolhand_events VALUES ('session:3:bob:delegated', 0, '{"type":"run_started","runId":"delegated","agent":"Bank","at":1798896052944,"entry":"Bank","input":[{"role":"user","content":"[[\"Clerk\",{\"input\":\"[[\\\"topUp\\\",{\\\"cents\\\":500}],[\\\"refund\\\",{\\\"cents\\\":200}]]\"}]]"}],"key":"e96b0f9f-d82a-4236-bda6-b93d348190ef","maxTurns":20}');
INSERT INTO public.toolhand_events VALUES ('session:3:bob:delegated', 1, '{"type":"model_replied","item":{"role":"assistant","content":"","calls":[{"id":"call-1-0","name":"Clerk","arguments":"{\"input\":\"[[\\\"topUp\\\",{\\\"cents\\\":500}],[\\\"refund\\\",{\\\"cents\\\":200}]]\"}"}]},"callIds":["e96b0f9f-d82a-4236-bda6-b93d348190ef.1"],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"delegated","agent":"Bank","at":1798896052956}');
INSERT INTO public.toolhand_events VALUES ('session:3:bob:delegated', 2, '{"type":"tool_started","callId":"e96b0f9f-d82a-4236-bda6-b93d348190ef.1","toolName":"Clerk","arguments":"{\"input\":\"[[\\\"topUp\\\",{\\\"cents\\\":500}],[\\\"refund\\\",{\\\"cents\\\":200}]]\"}","runId":"delegated","agent":"Bank","at":1798896052961}');
INSERT INTO public.toolhand_events VALUES ('session:3:bob:delegated', 3, '{"type":"delegate_started","callId":"e96b0f9f-d82a-4236-bda6-b93d348190ef.1","to":"Clerk","input":"[[\"topUp\",{\"cents\":500}],[\"refund\",{\"cents\":200}]]","runId":"delegated","agent":"Bank","at":1798896052963}');
INSERT INTO public.toolhand_events VALUES ('session:3:bob:delegated', 4, '{"type":"model_replied","item":{"role":"assistant","content":"","calls":[{"id":"call-1-0","name":"topUp","arguments":"{\"cents\":500}"},{"id":"call-1-1","name":"refund","arguments":"{\"cents\":200}"}]},"callIds":["e96b0f9f-d82a-4236-bda6-b93d348190ef.1.2","e96b0f9f-d82a-4236-bda6-b93d348190ef.1.3"],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"delegated","agent":"Clerk","at":1798896052973,"delegateCallId":"e96b0f9f-d82a-4236-bda6-b93d348190ef.1"}');
INSERT INTO public.toolhand_events VALUES ('session:3:bob:delegated', 5, '{"type":"tool_started","callId":"e96b0f9f-d82a-4236-bda6-b93d348190ef.1.2","toolName":"topUp","arguments":"{\"cents\":500}","runId":"delegated","agent":"Clerk","at":1798896053006,"delegateCallId":"e96b0f9f-d82a-4236-bda6-b93d348190ef.1"}');
INSERT INTO public.toolhand_events VALUES ('session:3:bob:delegated', 6, '{"type":"tool_finished","callId":"e96b0f9f-d82a-4236-bda6-b93d348190ef.1.2","toolName":"topUp","output":"500","ms":21,"artifacts":["receipt.txt"],"stateKeys":["app:receipts","topped","user:wallet"],"runId":"delegated","agent":"Clerk","at":1798896053041,"delegateCallId":"e96b0f9f-d82a-4236-bda6-b93d348190ef.1"}');
INSERT INTO public.toolhand_events VALUES ('session:3:bob:delegated', 7, '{"type":"approval_requested","callId":"e96b0f9f-d82a-4236-bda6-b93d348190ef.1.3","toolName":"refund","arguments":{"cents":200},"fingerprint":"dQULTZoPCozt_Y4Sm064c9E7jmF_0ocJlGlx4WXZ4C0","runId":"delegated","agent":"Clerk","at":1798896053052,"delegateCallId":"e96b0f9f-d82a-4236-bda6-b93d348190ef.1"}');
INSERT INTO public.toolhand_events VALUES ('session:3:bob:delegated', 8, '{"type":"run_paused","approvals":[{"callId":"e96b0f9f-d82a-4236-bda6-b93d348190ef.1.3","toolName":"refund","arguments":{"cents":200}}],"runId":"delegated","agent":"Bank","at":1798896053069}');
INSERT INTO public.toolhand_events VALUES ('run:sessionless', 0, '{"type":"run_started","runId":"sessionless","agent":"Bank","at":1798896053095,"entry":"Bank","input":[{"role":"user","content":"[[\"topUp\",{\"cents\":500}],[\"refund\",{\"cents\":200}]]"}],"key":"5fd9612d-884a-4cbd-b530-55d5e62a02f5","maxTurns":20}');
INSERT INTO public.toolhand_events VALUES ('run:sessionless', 1, '{"type":"model_replied","item":{"role":"assistant","content":"","calls":[{"id":"call-1-0","name":"topUp","arguments":"{\"cents\":500}"},{"id":"call-1-1","name":"refund","arguments":"{\"cents\":200}"}]},"callIds":["5fd9612d-884a-4cbd-b530-55d5e62a02f5.1","5fd9612d-884a-4cbd-b530-55d5e62a02f5.2"],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"sessionless","agent":"Bank","at":1798896053095}');
INSERT INTO public.toolhand_events VALUES ('run:sessionless', 2, '{"type":"tool_started","callId":"5fd9612d-884a-4cbd-b530-55d5e62a02f5.1","toolName":"topUp","arguments":"{\"cents\":500}","runId":"sessionless","agent":"Bank","at":1798896053104}');
INSERT INTO public.toolhand_events VALUES ('run:sessionless', 3, '{"type":"tool_finished","callId":"5fd9612d-884a-4cbd-b530-55d5e62a02f5.1","toolName":"topUp","output":"500","ms":3,"artifacts":["receipt.txt"],"stateKeys":["app:receipts","topped","user:wallet"],"runId":"sessionless","agent":"Bank","at":1798896053107}');
INSERT INTO public.toolhand_events VALUES ('run:sessionless', 4, '{"type":"approval_requested","callId":"5fd9612d-884a-4cbd-b530-55d5e62a02f5.2","toolName":"refund","arguments":{"cents":200},"fingerprint":"dQULTZoPCozt_Y4Sm064c9E7jmF_0ocJlGlx4WXZ4C0","runId":"sessionless","agent":"Bank","at":1798896053115}');
INSERT INTO public.toolhand_events VALUES ('run:sessionless', 5, '{"type":"run_paused","approvals":[{"callId":"5fd9612d-884a-4cbd-b530-55d5e62a02f5.2","toolName":"refund","arguments":{"cents":200}}],"runId":"sessionless","agent":"Bank","at":1798896053137}');
INSERT INTO public.toolhand_events VALUES ('session:3:dan:finished', 0, '{"type":"run_started","runId":"finished","agent":"Bank","at":1798896053173,"entry":"Bank","input":[{"role":"user","content":"[[\"topUp\",{\"cents\":1}]]"}],"key":"268edf16-ce06-470a-a51f-1a082e524138","maxTurns":20}');
INSERT INTO public.toolhand_events VALUES ('session:3:dan:finished', 1, '{"type":"model_replied","item":{"role":"assistant","content":"","calls":[{"id":"call-1-0","name":"topUp","arguments":"{\"cents\":1}"}]},"callIds":["268edf16-ce06-470a-a51f-1a082e524138.1"],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"finished","agent":"Bank","at":1798896053176}');
INSERT INTO public.toolhand_events VALUES ('session:3:dan:finished', 2, '{"type":"tool_started","callId":"268edf16-ce06-470a-a51f-1a082e524138.1","toolName":"topUp","arguments":"{\"cents\":1}","runId":"finished","agent":"Bank","at":1798896053186}');
INSERT INTO public.toolhand_events VALUES ('session:3:dan:finished', 3, '{"type":"tool_finished","callId":"268edf16-ce06-470a-a51f-1a082e524138.1","toolName":"topUp","output":"1","ms":26,"artifacts":["receipt.txt"],"stateKeys":["app:receipts","topped","user:wallet"],"runId":"finished","agent":"Bank","at":1798896053229}');
INSERT INTO public.toolhand_events VALUES ('session:3:dan:finished', 4, '{"type":"model_replied","item":{"role":"assistant","content":"1"},"callIds":[],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"finished","agent":"Bank","at":1798896053234}');
INSERT INTO public.toolhand_events VALUES ('session:3:dan:finished', 5, '{"type":"run_finished","output":"1","runId":"finished","agent":"Bank","at":1798896053234}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 0, '{"type":"run_started","runId":"00cd2db1-2ab3-435f-b214-a66ff5cb4071","agent":"Bank","at":1798896053274,"entry":"Bank","input":[{"role":"user","content":"turn 0 word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word "}],"key":"9d3966bb-b25d-47e8-aa71-a8edcecfcb89","maxTurns":20}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 1, '{"type":"model_replied","item":{"role":"assistant","content":"ok"},"callIds":[],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"00cd2db1-2ab3-435f-b214-a66ff5cb4071","agent":"Bank","at":1798896053287}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 2, '{"type":"run_finished","output":"ok","runId":"00cd2db1-2ab3-435f-b214-a66ff5cb4071","agent":"Bank","at":1798896053287}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 3, '{"type":"run_started","runId":"19e4158a-c3e5-4dc5-b114-0eea255dc4c4","agent":"Bank","at":1798896053317,"entry":"Bank","input":[{"role":"user","content":"turn 1 word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word "}],"key":"f622510b-96a5-4952-bc3d-86816258eb71","maxTurns":20}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 4, '{"type":"model_replied","item":{"role":"assistant","content":"ok"},"callIds":[],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"19e4158a-c3e5-4dc5-b114-0eea255dc4c4","agent":"Bank","at":1798896053320}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 5, '{"type":"run_finished","output":"ok","runId":"19e4158a-c3e5-4dc5-b114-0eea255dc4c4","agent":"Bank","at":1798896053320}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 6, '{"type":"run_started","runId":"cd956659-ace2-4e5b-bd1c-c7de61b6d9de","agent":"Bank","at":1798896053332,"entry":"Bank","input":[{"role":"user","content":"turn 2 word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word "}],"key":"bb74ca90-f173-4428-96a3-74f549df2db3","maxTurns":20}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 7, '{"type":"model_replied","item":{"role":"assistant","content":"ok"},"callIds":[],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"cd956659-ace2-4e5b-bd1c-c7de61b6d9de","agent":"Bank","at":1798896053342}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 8, '{"type":"run_finished","output":"ok","runId":"cd956659-ace2-4e5b-bd1c-c7de61b6d9de","agent":"Bank","at":1798896053342}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 9, '{"type":"run_started","runId":"68fa7a19-534f-4dcd-8b3d-b4f0c31dd7ba","agent":"Bank","at":1798896053365,"entry":"Bank","input":[{"role":"user","content":"turn 3 word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word "}],"key":"41e87606-1f45-49f1-8efe-f0d8d46a9007","maxTurns":20}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 10, '{"type":"model_replied","item":{"role":"assistant","content":"ok"},"callIds":[],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"68fa7a19-534f-4dcd-8b3d-b4f0c31dd7ba","agent":"Bank","at":1798896053372}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 11, '{"type":"run_finished","output":"ok","runId":"68fa7a19-534f-4dcd-8b3d-b4f0c31dd7ba","agent":"Bank","at":1798896053372}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 12, '{"type":"run_started","runId":"4d5f9d1e-bc75-4440-806e-ccfaed85c879","agent":"Bank","at":1798896053411,"entry":"Bank","input":[{"role":"user","content":"turn 4 word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word "}],"key":"dcbf7918-06f8-4d22-b756-ca21a670daf4","maxTurns":20}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 13, '{"type":"model_replied","item":{"role":"assistant","content":"ok"},"callIds":[],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"4d5f9d1e-bc75-4440-806e-ccfaed85c879","agent":"Bank","at":1798896053446}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 14, '{"type":"run_finished","output":"ok","runId":"4d5f9d1e-bc75-4440-806e-ccfaed85c879","agent":"Bank","at":1798896053446}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 15, '{"type":"run_started","runId":"aab26a43-fa0a-4a87-802e-a2f14bbe34cf","agent":"Bank","at":1798896053488,"entry":"Bank","input":[{"role":"user","content":"turn 5 word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word "}],"key":"d297b601-f4ee-4294-b031-db75a482ea54","maxTurns":20}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 16, '{"type":"history_compacted","items":[{"role":"user","content":"Summary of the conversation so far:\nSUMMARY"},{"role":"user","content":"turn 4 word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word "},{"role":"assistant","content":"ok"},{"role":"user","content":"turn 5 word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word "}],"found":[],"readable":[],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"runId":"aab26a43-fa0a-4a87-802e-a2f14bbe34cf","agent":"Bank","at":1798896053497}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 17, '{"type":"model_replied","item":{"role":"assistant","content":"ok"},"callIds":[],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"aab26a43-fa0a-4a87-802e-a2f14bbe34cf","agent":"Bank","at":1798896053514}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 18, '{"type":"run_finished","output":"ok","runId":"aab26a43-fa0a-4a87-802e-a2f14bbe34cf","agent":"Bank","at":1798896053514}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 19, '{"type":"run_started","runId":"cd0dbdf5-8a5c-4410-bfad-ffee9f861788","agent":"Bank","at":1798896053544,"entry":"Bank","input":[{"role":"user","content":"turn 6 word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word "}],"key":"c406a453-e79d-43dd-9900-0f14ae20ead2","maxTurns":20}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 20, '{"type":"model_replied","item":{"role":"assistant","content":"ok"},"callIds":[],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"cd0dbdf5-8a5c-4410-bfad-ffee9f861788","agent":"Bank","at":1798896053560}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:long', 21, '{"type":"run_finished","output":"ok","runId":"cd0dbdf5-8a5c-4410-bfad-ffee9f861788","agent":"Bank","at":1798896053560}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:upload', 0, '{"type":"run_started","runId":"a6b80d17-43f8-45af-9f12-892561ccb07d","agent":"Bank","at":1798896053611,"entry":"Bank","input":[{"role":"user","content":"The user uploaded these files: \"café.csv\"."},{"role":"user","content":"Here it is"}],"key":"d9cd07f6-182a-4d3d-8b2d-494ce2cd1244","maxTurns":20,"files":["café.csv"]}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:upload', 1, '{"type":"model_replied","item":{"role":"assistant","content":"ok"},"callIds":[],"usage":{"requests":1,"inputTokens":0,"outputTokens":0,"totalTokens":0,"cachedTokens":0,"reasoningTokens":0},"ms":0,"runId":"a6b80d17-43f8-45af-9f12-892561ccb07d","agent":"Bank","at":1798896053617}');
INSERT INTO public.toolhand_events VALUES ('session:3:eve:upload', 2, '{"type":"run_finished","output":"ok","runId":"a6b80d17-43f8-45af-9f12-892561ccb07d","agent":"Bank","at":1798896053617}');
INSERT INTO public.toolhand_format VALUES (1);
INSERT INTO public.toolhand_logs VALUES ('session:3:ann:paused', 'ann', '{"id":"paused","userId":"ann"}', 6, 0, '9f8fe75f-fa50-43a7-926d-258fd228bd9d', NULL, 0, 1798896052905.424);
INSERT INTO public.toolhand_logs VALUES ('session:3:bob:delegated', 'bob', '{"id":"delegated","userId":"bob"}', 9, 0, '0ca22c81-894a-42ee-9521-091bcbeb0d33', NULL, 0, 1798896053080.1548);
INSERT INTO public.toolhand_logs VALUES ('run:sessionless', 'cat', NULL, 6, 0, '7f7f0191-fe96-4178-b867-bf83ef3ef7f0', NULL, 0, 1798896053137.637);
INSERT INTO public.toolhand_logs VALUES ('session:3:eve:long', 'eve', '{"id":"long","userId":"eve"}', 22, 15, '112251c8-476b-471f-9deb-bb5e159ae9f7', 'a4cfb0d4-ed24-4d7a-a533-0b14457318c5', 0, 1798896053562.348);
INSERT INTO public.toolhand_logs VALUES ('session:3:eve:upload', 'eve', '{"id":"upload","userId":"eve"}', 3, 0, '9d197404-d324-470e-ad15-47598f454e5a', NULL, 0, 1798896053648.021);
INSERT INTO public.toolhand_logs VALUES ('session:3:dan:finished', 'dan', '{"id":"finished","userId":"dan"}', 6, 0, '47bffed4-15de-44b6-99ad-fd2ecdf338be', NULL, 0, 1798896053243.5378);
INSERT INTO public.toolhand_receipts VALUES ('332417f5-0ae2-4f01-9327-63a587b2c808', '5a9affd2-4bf8-41fb-9bb1-db994b7743b2', 1798896053646.47);
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (1, 'paused', 'session:3:ann:paused', 'ann', 'paused', 1798896052741, '{"runId":"paused","logId":"session:3:ann:paused","userId":"ann","sessionId":"paused","agent":"Bank","status":"paused","approvals":[{"callId":"57e49680-c825-4ab6-a345-bab961f1270f.2","toolName":"refund","arguments":{"cents":200}}],"createdAt":1798896052741,"checkpoint":0,"start":0}');
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (3, 'delegated', 'session:3:bob:delegated', 'bob', 'paused', 1798896052944, '{"runId":"delegated","logId":"session:3:bob:delegated","userId":"bob","sessionId":"delegated","agent":"Bank","status":"paused","approvals":[{"callId":"e96b0f9f-d82a-4236-bda6-b93d348190ef.1.3","toolName":"refund","arguments":{"cents":200}}],"createdAt":1798896052944,"checkpoint":0,"start":0}');
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (5, 'sessionless', 'run:sessionless', 'cat', 'paused', 1798896053095, '{"runId":"sessionless","logId":"run:sessionless","userId":"cat","agent":"Bank","status":"paused","approvals":[{"callId":"5fd9612d-884a-4cbd-b530-55d5e62a02f5.2","toolName":"refund","arguments":{"cents":200}}],"createdAt":1798896053095,"checkpoint":0,"start":0}');
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (6, 'finished', 'session:3:dan:finished', 'dan', 'done', 1798896053173, '{"runId":"finished","logId":"session:3:dan:finished","userId":"dan","sessionId":"finished","agent":"Bank","status":"done","approvals":[],"createdAt":1798896053173,"checkpoint":0,"start":0,"end":6}');
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (8, '00cd2db1-2ab3-435f-b214-a66ff5cb4071', 'session:3:eve:long', 'eve', 'done', 1798896053274, '{"runId":"00cd2db1-2ab3-435f-b214-a66ff5cb4071","logId":"session:3:eve:long","userId":"eve","sessionId":"long","agent":"Bank","status":"done","approvals":[],"createdAt":1798896053274,"checkpoint":0,"start":0,"end":3}');
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (10, '19e4158a-c3e5-4dc5-b114-0eea255dc4c4', 'session:3:eve:long', 'eve', 'done', 1798896053317, '{"runId":"19e4158a-c3e5-4dc5-b114-0eea255dc4c4","logId":"session:3:eve:long","userId":"eve","sessionId":"long","agent":"Bank","status":"done","approvals":[],"createdAt":1798896053317,"checkpoint":0,"start":3,"end":6}');
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (12, 'cd956659-ace2-4e5b-bd1c-c7de61b6d9de', 'session:3:eve:long', 'eve', 'done', 1798896053332, '{"runId":"cd956659-ace2-4e5b-bd1c-c7de61b6d9de","logId":"session:3:eve:long","userId":"eve","sessionId":"long","agent":"Bank","status":"done","approvals":[],"createdAt":1798896053332,"checkpoint":0,"start":6,"end":9}');
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (14, '68fa7a19-534f-4dcd-8b3d-b4f0c31dd7ba', 'session:3:eve:long', 'eve', 'done', 1798896053365, '{"runId":"68fa7a19-534f-4dcd-8b3d-b4f0c31dd7ba","logId":"session:3:eve:long","userId":"eve","sessionId":"long","agent":"Bank","status":"done","approvals":[],"createdAt":1798896053365,"checkpoint":0,"start":9,"end":12}');
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (16, '4d5f9d1e-bc75-4440-806e-ccfaed85c879', 'session:3:eve:long', 'eve', 'done', 1798896053411, '{"runId":"4d5f9d1e-bc75-4440-806e-ccfaed85c879","logId":"session:3:eve:long","userId":"eve","sessionId":"long","agent":"Bank","status":"done","approvals":[],"createdAt":1798896053411,"checkpoint":0,"start":12,"end":15}');
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (18, 'aab26a43-fa0a-4a87-802e-a2f14bbe34cf', 'session:3:eve:long', 'eve', 'done', 1798896053488, '{"runId":"aab26a43-fa0a-4a87-802e-a2f14bbe34cf","logId":"session:3:eve:long","userId":"eve","sessionId":"long","agent":"Bank","status":"done","approvals":[],"createdAt":1798896053488,"checkpoint":0,"start":15,"end":19}');
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (20, 'cd0dbdf5-8a5c-4410-bfad-ffee9f861788', 'session:3:eve:long', 'eve', 'done', 1798896053544, '{"runId":"cd0dbdf5-8a5c-4410-bfad-ffee9f861788","logId":"session:3:eve:long","userId":"eve","sessionId":"long","agent":"Bank","status":"done","approvals":[],"createdAt":1798896053544,"checkpoint":15,"start":19,"end":22}');
INSERT INTO public.toolhand_runs OVERRIDING SYSTEM VALUE VALUES (22, 'a6b80d17-43f8-45af-9f12-892561ccb07d', 'session:3:eve:upload', 'eve', 'done', 1798896053611, '{"runId":"a6b80d17-43f8-45af-9f12-892561ccb07d","logId":"session:3:eve:upload","userId":"eve","sessionId":"upload","agent":"Bank","status":"done","approvals":[],"createdAt":1798896053611,"checkpoint":0,"start":0,"end":3}');
INSERT INTO public.toolhand_state VALUES ('log:session:3:ann:paused', 'refunds', 'refunds', '952ee5de-4b8b-46b7-b2a2-ebde0f64f918', '[]');
INSERT INTO public.toolhand_state VALUES ('log:session:3:ann:paused', 'topped', 'topped', '06cfa65e-58f3-4937-aa46-25692fbb186a', '{"$set":[500]}');
INSERT INTO public.toolhand_state VALUES ('user:ann', 'user:wallet', 'user:wallet', 'bf43b122-6c87-42e8-a27e-bf525b594e42', '{"$class":"Wallet","cents":500,"opened":{"$date":"1970-01-01T00:00:00.000Z"}}');
INSERT INTO public.toolhand_state VALUES ('log:session:3:bob:delegated', 'refunds', 'refunds', 'a75c9a34-71bd-4b5e-a9e0-601cccdf7c0f', '[]');
INSERT INTO public.toolhand_state VALUES ('log:session:3:bob:delegated', 'topped', 'topped', '046984d3-cb2a-4e35-9394-c056626e2351', '{"$set":[500]}');
INSERT INTO public.toolhand_state VALUES ('user:bob', 'user:wallet', 'user:wallet', 'e7b0fe0b-3e5a-43b7-8466-8d1d70edae4c', '{"$class":"Wallet","cents":500,"opened":{"$date":"1970-01-01T00:00:00.000Z"}}');
INSERT INTO public.toolhand_state VALUES ('user:cat', 'user:wallet', 'user:wallet', '5ee9e9f4-7c86-4e16-a5cb-7c1e5d7eb019', '{"$class":"Wallet","cents":500,"opened":{"$date":"1970-01-01T00:00:00.000Z"}}');
INSERT INTO public.toolhand_state VALUES ('log:run:sessionless', 'refunds', 'refunds', 'bff569b2-207d-493b-8fd7-429113de68db', '[]');
INSERT INTO public.toolhand_state VALUES ('log:run:sessionless', 'topped', 'topped', '3eab3a74-e23e-445e-9035-06d0f48d7e1e', '{"$set":[500]}');
INSERT INTO public.toolhand_state VALUES ('app', 'app:receipts', 'app:receipts', 'd8991d71-da21-4f58-9e9e-61b9f12e1703', '4');
INSERT INTO public.toolhand_state VALUES ('log:session:3:dan:finished', 'refunds', 'refunds', 'a284da7a-861c-4821-b191-9a24c192ddc6', '[]');
INSERT INTO public.toolhand_state VALUES ('log:session:3:dan:finished', 'topped', 'topped', 'b5ac4c6c-3c7e-4276-b8c9-497fd14ac08a', '{"$set":[1]}');
INSERT INTO public.toolhand_state VALUES ('user:dan', 'user:wallet', 'user:wallet', '76dab9f3-170c-4f77-8c1f-c3676235357e', '{"$class":"Wallet","cents":1,"opened":{"$date":"1970-01-01T00:00:00.000Z"}}');
INSERT INTO public.toolhand_state VALUES ('log:session:3:eve:long', 'refunds', 'refunds', 'b74a1ce1-acf8-4c11-9fc5-8963c85372eb', '[]');
INSERT INTO public.toolhand_state VALUES ('user:eve', 'user:wallet', 'user:wallet', 'ba9959ce-8557-4520-b0c0-2782767aedf3', '{"$class":"Wallet","cents":0,"opened":{"$date":"1970-01-01T00:00:00.000Z"}}');
INSERT INTO public.toolhand_state VALUES ('log:session:3:eve:upload', 'refunds', 'refunds', '07209244-d256-479e-bc2f-2dd986f70ff3', '[]');
SELECT pg_catalog.setval('public.toolhand_runs_ordinal_seq', 23, true);
ALTER TABLE ONLY public.toolhand_artifacts
    ADD CONSTRAINT toolhand_artifacts_pkey PRIMARY KEY (owner, id, version);
ALTER TABLE ONLY public.toolhand_events
    ADD CONSTRAINT toolhand_events_pkey PRIMARY KEY (log_id, seq);
ALTER TABLE ONLY public.toolhand_format
    ADD CONSTRAINT toolhand_format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.toolhand_logs
    ADD CONSTRAINT toolhand_logs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.toolhand_receipts
    ADD CONSTRAINT toolhand_receipts_pkey PRIMARY KEY (slot);
ALTER TABLE ONLY public.toolhand_runs
    ADD CONSTRAINT toolhand_runs_id_key UNIQUE (id);
ALTER TABLE ONLY public.toolhand_runs
    ADD CONSTRAINT toolhand_runs_pkey PRIMARY KEY (ordinal);
ALTER TABLE ONLY public.toolhand_state
    ADD CONSTRAINT toolhand_state_pkey PRIMARY KEY (owner, id);
CREATE INDEX toolhand_logs_by_user ON public.toolhand_logs USING btree (user_id);
CREATE INDEX toolhand_runs_by_log ON public.toolhand_runs USING btree (log_id, status, created_at);
CREATE INDEX toolhand_runs_by_status ON public.toolhand_runs USING btree (status, created_at);
CREATE INDEX toolhand_runs_by_user ON public.toolhand_runs USING btree (user_id, status, created_at) WHERE (user_id IS NOT NULL);
