BEGIN TRANSACTION;
CREATE TABLE fz_alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT fz_alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "fz_alembic_version" VALUES('0001');
CREATE TABLE fz_audit (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	actor TEXT NOT NULL, 
	token_id INTEGER, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	details TEXT NOT NULL, 
	CONSTRAINT fz_audit_pk PRIMARY KEY (id)
);
INSERT INTO "fz_audit" VALUES(1,'2026-12-25 19:56:03.898018','operator',NULL,'added','to_fahrenheit@1','{"content_hash":"075c6350325fc5801a3a64f2113aff298fc05a87f299c86c83efa6f3e7325372","request_id":"06637ab658c7adeb158fabc5"}');
INSERT INTO "fz_audit" VALUES(2,'2026-12-25 19:56:03.946967','operator',NULL,'approved','to_fahrenheit@1','{"content_hash":"075c6350325fc5801a3a64f2113aff298fc05a87f299c86c83efa6f3e7325372","note":"Checked."}');
INSERT INTO "fz_audit" VALUES(3,'2026-12-25 19:56:03.964218','operator',NULL,'added','area@1','{"content_hash":"4f29903a2c4918930a9d0903950521732f9633a0811d94c73fab98264fbe527a"}');
INSERT INTO "fz_audit" VALUES(4,'2026-12-25 19:56:03.965472','operator',NULL,'approved','area@1','{"content_hash":"4f29903a2c4918930a9d0903950521732f9633a0811d94c73fab98264fbe527a"}');
INSERT INTO "fz_audit" VALUES(5,'2026-12-25 19:56:03.981032','operator',NULL,'added','area@2','{"content_hash":"842388828c5dc98a4ef1aa53c31d4da14435256ec016287429954e4de2487196"}');
INSERT INTO "fz_audit" VALUES(6,'2026-12-25 19:56:03.983935','operator',NULL,'approved','area@2','{"content_hash":"842388828c5dc98a4ef1aa53c31d4da14435256ec016287429954e4de2487196"}');
INSERT INTO "fz_audit" VALUES(7,'2026-12-25 19:56:03.992037','operator',NULL,'activated','area@1','{}');
INSERT INTO "fz_audit" VALUES(8,'2026-12-25 19:56:04.006814','operator',NULL,'added','square@1','{"content_hash":"139afc3555963673087096b0e3fb00049baa87bc9fc0e10325f84be9db92abcc"}');
INSERT INTO "fz_audit" VALUES(9,'2026-12-25 19:56:04.008158','operator',NULL,'approved','square@1','{"content_hash":"139afc3555963673087096b0e3fb00049baa87bc9fc0e10325f84be9db92abcc"}');
INSERT INTO "fz_audit" VALUES(10,'2026-12-25 19:56:04.014761','operator',NULL,'secret_set','api_key','{}');
INSERT INTO "fz_audit" VALUES(11,'2026-12-25 19:56:04.047289','operator',NULL,'added','sign@1','{"content_hash":"3c901250251f66f283155a6cc39f96122176ac18044a3b55f9dcca07176ac199"}');
INSERT INTO "fz_audit" VALUES(12,'2026-12-25 19:56:04.048639','operator',NULL,'approved','sign@1','{"content_hash":"3c901250251f66f283155a6cc39f96122176ac18044a3b55f9dcca07176ac199"}');
INSERT INTO "fz_audit" VALUES(13,'2026-12-25 19:56:04.063211','operator',NULL,'added','after_sign@1','{"content_hash":"ebb22b10fab20c409385b5066bfce1d187ee497f90334e29ec8c99b7158d81a2"}');
INSERT INTO "fz_audit" VALUES(14,'2026-12-25 19:56:04.064479','operator',NULL,'approved','after_sign@1','{"content_hash":"ebb22b10fab20c409385b5066bfce1d187ee497f90334e29ec8c99b7158d81a2"}');
INSERT INTO "fz_audit" VALUES(15,'2026-12-25 19:56:04.078823','operator',NULL,'added','old@1','{"content_hash":"63cd911a6f7ca5bac527ec8d27b4775822bcf4502fe0ecd4cf36983044276b3c"}');
INSERT INTO "fz_audit" VALUES(16,'2026-12-25 19:56:04.080130','operator',NULL,'approved','old@1','{"content_hash":"63cd911a6f7ca5bac527ec8d27b4775822bcf4502fe0ecd4cf36983044276b3c"}');
INSERT INTO "fz_audit" VALUES(17,'2026-12-25 19:56:04.088129','operator',NULL,'retired','old','{}');
INSERT INTO "fz_audit" VALUES(18,'2026-12-25 19:56:04.094822','operator',NULL,'token_created','app','{"role":"author"}');
INSERT INTO "fz_audit" VALUES(19,'2026-12-25 19:56:04.102794','app',1,'added','pending@1','{"content_hash":"9dc3bb4e4e59749a6260cd251c185d4e55aefb2deb835c0f8b70ec5893266c82"}');
INSERT INTO "fz_audit" VALUES(20,'2026-12-25 19:56:04.110601','app',1,'added','poor@1','{"content_hash":"8b5f631bc0fd56cbdedd309e322f836565e109a7c360757d81662b61ecf25818"}');
INSERT INTO "fz_audit" VALUES(21,'2026-12-25 19:56:04.112593','operator',NULL,'rejected','poor@1','{"note":"No."}');
CREATE TABLE fz_catalog (
	id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	CONSTRAINT fz_catalog_pk PRIMARY KEY (id)
);
INSERT INTO "fz_catalog" VALUES(1,28);
CREATE TABLE fz_dependencies (
	version_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	pin INTEGER, 
	CONSTRAINT fz_dependencies_pk PRIMARY KEY (version_id, name), 
	CONSTRAINT fz_dependencies_version_id_fk FOREIGN KEY(version_id) REFERENCES fz_versions (id)
);
INSERT INTO "fz_dependencies" VALUES(4,'area',NULL);
CREATE TABLE fz_embeddings (
	model TEXT NOT NULL, 
	text_hash TEXT NOT NULL, 
	vector BLOB NOT NULL, 
	CONSTRAINT fz_embeddings_pk PRIMARY KEY (model, text_hash)
);
CREATE TABLE fz_executions (
	id TEXT NOT NULL, 
	function TEXT NOT NULL, 
	version INTEGER, 
	content_hash TEXT, 
	kind TEXT NOT NULL, 
	status TEXT NOT NULL, 
	caller TEXT NOT NULL, 
	token_id INTEGER, 
	arguments TEXT, 
	result TEXT, 
	error TEXT, 
	error_code TEXT, 
	traceback TEXT, 
	output TEXT, 
	parent_id TEXT, 
	triggered_by TEXT, 
	request_id TEXT, 
	started_at DATETIME NOT NULL, 
	finished_at DATETIME, 
	duration_ms FLOAT, 
	confinement TEXT, 
	environment TEXT, 
	dependencies TEXT, 
	reported_by_worker BOOLEAN NOT NULL, 
	unlisted_calls TEXT, 
	files_in TEXT, 
	files TEXT, 
	notes TEXT, 
	"trigger" TEXT, 
	chain_id TEXT, 
	ancestry TEXT, 
	retry_of TEXT, 
	attempt INTEGER NOT NULL, 
	confirmed_by TEXT, 
	inputs TEXT, 
	owner TEXT, 
	dispatched BOOLEAN, 
	expires_at DATETIME, 
	cancelled_by TEXT, 
	idempotency_key TEXT, 
	idempotency_digest TEXT, 
	CONSTRAINT fz_executions_pk PRIMARY KEY (id)
);
INSERT INTO "fz_executions" VALUES('06637ab6c4076b34d87504fb','to_fahrenheit',NULL,'9b9e5b6100a5c224308daad70da1d516637012e4e1dabdde32922f7ac5172cfc','test','succeeded','operator',NULL,'{"celsius":100}','212.0',NULL,NULL,NULL,'""',NULL,NULL,'06637ab658c7adeb158fabc5','2026-12-25 19:56:03.724139','2026-12-25 19:56:03.857884',133.745,'landlock-11+seccomp','{"python":"3.11.7"}',NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,NULL,'e4710ffad7ee-7705-41911',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "fz_executions" VALUES('06637ab6c61a5160574b5f1f','to_fahrenheit',NULL,'9b9e5b6100a5c224308daad70da1d516637012e4e1dabdde32922f7ac5172cfc','test','succeeded','operator',NULL,'{"celsius":0}','32.0',NULL,NULL,NULL,'""',NULL,NULL,'06637ab658c7adeb158fabc5','2026-12-25 19:56:03.860049','2026-12-25 19:56:03.883128',2.30789999999999970734e+01,'landlock-11+seccomp','{"python":"3.11.7"}',NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,NULL,'e4710ffad7ee-7705-41911',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "fz_executions" VALUES('06637ab6c6db3d059fbc69e6','to_fahrenheit',1,'075c6350325fc5801a3a64f2113aff298fc05a87f299c86c83efa6f3e7325372','preview','succeeded','operator',NULL,'{"celsius":37}','98.6',NULL,NULL,NULL,'""',NULL,NULL,'06637ab658c7adeb158fabc5','2026-12-25 19:56:03.909437','2026-12-25 19:56:03.925837',1.64000000000000021316e+01,'landlock-11+seccomp','{"python":"3.11.7"}',NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,NULL,'e4710ffad7ee-7705-41911',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "fz_executions" VALUES('06637ab6ca0ce31a6fa95674','square',1,'139afc3555963673087096b0e3fb00049baa87bc9fc0e10325f84be9db92abcc','call','succeeded','app',1,'{"side":3}','9.0',NULL,NULL,NULL,'""',NULL,NULL,NULL,'2026-12-25 19:56:04.127313','2026-12-25 19:56:04.144689',1.73759999999999976689e+01,'landlock-11+seccomp','{"python":"3.11.7"}','["area@1"]',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,NULL,'e4710ffad7ee-7705-41911',NULL,NULL,NULL,'dd7c4ef08afa133580b9748253ab3ce1a464384c226dc9eb41ff1608d4e21321','6173ec669fc19cc86e97d37e28d7c555c979bec2828188d7edc03a0ddc949ae9');
INSERT INTO "fz_executions" VALUES('06637ab6ca2f51f5da0049c7','area',1,'4f29903a2c4918930a9d0903950521732f9633a0811d94c73fab98264fbe527a','call','succeeded','app',1,'{"width":3.0,"height":3.0}','9.0',NULL,NULL,NULL,'""','06637ab6ca0ce31a6fa95674',NULL,NULL,'2026-12-25 19:56:04.127569','2026-12-25 19:56:04.127579',0.01,'landlock-11+seccomp','{"python":"3.11.7"}',NULL,1,NULL,NULL,NULL,NULL,NULL,'06637ab6ca0ce31a6fa95674','["square"]',NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "fz_executions" VALUES('06637ab6ca90b6ff3e5f78c5','sign',1,'3c901250251f66f283155a6cc39f96122176ac18044a3b55f9dcca07176ac199','call','succeeded','app',1,'{"name":"Zo\u00eb Adler"}','"Zo\u00eb Adler:17"',NULL,NULL,NULL,'""',NULL,NULL,NULL,'2026-12-25 19:56:04.152502','2026-12-25 19:56:04.168340',1.58380000000000009663e+01,'landlock-11+seccomp','{"python":"3.11.7"}',NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,NULL,'e4710ffad7ee-7705-41911',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "fz_executions" VALUES('06637ab6cad33e566b1722d3','after_sign',1,'ebb22b10fab20c409385b5066bfce1d187ee497f90334e29ec8c99b7158d81a2','call','succeeded','operator',NULL,'{"line":"Zo\u00eb Adler:17"}','"ZO\u00cb ADLER:17"',NULL,NULL,NULL,'""',NULL,'06637ab6ca90b6ff3e5f78c5',NULL,'2026-12-25 19:56:04.175224','2026-12-25 19:56:04.192318',17.094,'landlock-11+seccomp','{"python":"3.11.7"}',NULL,0,NULL,NULL,NULL,NULL,'after sign','06637ab6ca90b6ff3e5f78c5','["sign"]',NULL,1,NULL,NULL,'e4710ffad7ee-7705-41911',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "fz_executions" VALUES('06637ab6cb312ac5c51fbe0d','absent',NULL,NULL,'call','refused','app',1,'{}',NULL,'"There is no function named absent. Find one with `functionz search`, or ask with `functionz request`."','not_found',NULL,'""',NULL,NULL,NULL,'2026-12-25 19:56:04.193578','2026-12-25 19:56:04.195712',2.134,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "fz_executions" VALUES('06637ab6cb3c5203f133814f','square',1,'139afc3555963673087096b0e3fb00049baa87bc9fc0e10325f84be9db92abcc','call','queued','operator',NULL,'{"side":5}',NULL,NULL,NULL,NULL,'""',NULL,NULL,NULL,'2026-12-25 19:56:04.196434',NULL,NULL,'landlock-11+seccomp','{"python":"3.11.7"}','["area@1"]',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,'gAAAAABrLspU0vBLFhpW9zsrF_67ol-QWwQ8ZVkSKyLOFV_gpvG_cKkB05tY4k-evEq7OqYXW7gEYkkptH0g_pxHqr--cDRNwcoN685MGlfaC3zPxI3ozW0=',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE fz_files (
	execution_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	content BLOB NOT NULL, 
	CONSTRAINT fz_files_pk PRIMARY KEY (execution_id, name), 
	CONSTRAINT fz_files_execution_id_fk FOREIGN KEY(execution_id) REFERENCES fz_executions (id)
);
CREATE TABLE fz_functions (
	name TEXT NOT NULL, 
	retired BOOLEAN NOT NULL, 
	withdrawn INTEGER NOT NULL, 
	shown INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	CONSTRAINT fz_functions_pk PRIMARY KEY (name)
);
INSERT INTO "fz_functions" VALUES('to_fahrenheit',0,0,1,4);
INSERT INTO "fz_functions" VALUES('area',0,0,1,11);
INSERT INTO "fz_functions" VALUES('square',0,0,1,14);
INSERT INTO "fz_functions" VALUES('sign',0,0,1,18);
INSERT INTO "fz_functions" VALUES('after_sign',0,0,1,21);
INSERT INTO "fz_functions" VALUES('old',1,1,1,25);
INSERT INTO "fz_functions" VALUES('pending',0,0,1,26);
INSERT INTO "fz_functions" VALUES('poor',0,0,1,28);
CREATE TABLE fz_model_calls (
	request_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	purpose TEXT NOT NULL, 
	model TEXT NOT NULL, 
	messages TEXT NOT NULL, 
	reply TEXT NOT NULL, 
	tokens INTEGER NOT NULL, 
	cost FLOAT, 
	CONSTRAINT fz_model_calls_pk PRIMARY KEY (request_id, number), 
	CONSTRAINT fz_model_calls_request_id_fk FOREIGN KEY(request_id) REFERENCES fz_requests (id)
);
INSERT INTO "fz_model_calls" VALUES('06637ab658c7adeb158fabc5',1,'code','openai/scripted','[{"role":"system","content":"You write one general Python function for a request. Values in the request become parameters. Use type hints and a one-line docstring. Return the result; do not print. Reply with code only.\nUse the standard library where it is enough. The only other packages are dateutil, httpx, numpy, openpyxl, pandas, pg8000, requests, scipy, sklearn, yaml."},{"role":"user","content":"Request: Take 15% off a price of 80"},{"role":"assistant","content":"```python\ndef discounted_price(price: float, percent: float) -> float:\n    \"\"\"Reduce a price by a percentage.\"\"\"\n    return price * (1 - percent / 100)\n```"},{"role":"user","content":"Request: Convert 37 degrees Celsius to Fahrenheit\nIt takes 1 argument.\nGiven (100) it returns 212\nGiven (0) it returns 32"}]','"```python\ndef to_fahrenheit(celsius: float) -> float:\n    \"\"\"Convert Celsius to Fahrenheit.\"\"\"\n    return celsius * 9 / 5 + 32\n\n```"',100,NULL);
CREATE TABLE fz_phrasings (
	name TEXT NOT NULL, 
	text_hash TEXT NOT NULL, 
	text TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fz_phrasings_pk PRIMARY KEY (name, text_hash), 
	CONSTRAINT fz_phrasings_name_fk FOREIGN KEY(name) REFERENCES fz_functions (name)
);
INSERT INTO "fz_phrasings" VALUES('to_fahrenheit','a2bcba3066c795fe0e2f13fb7a085a7aee2668eab9a2c35f9c81f09dcb4b4d92','"Convert 37 degrees Celsius to Fahrenheit"','2026-12-25 19:56:03.949429');
CREATE TABLE fz_processes (
	id TEXT NOT NULL, 
	port INTEGER, 
	seen_at DATETIME NOT NULL, 
	CONSTRAINT fz_processes_pk PRIMARY KEY (id)
);
CREATE TABLE fz_requests (
	id TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	status TEXT NOT NULL, 
	token_id INTEGER, 
	function TEXT, 
	version INTEGER, 
	kind TEXT NOT NULL, 
	outcome TEXT, 
	model_calls INTEGER NOT NULL, 
	tokens BIGINT NOT NULL, 
	cost FLOAT, 
	details TEXT NOT NULL, 
	inputs TEXT, 
	created_at DATETIME NOT NULL, 
	finished_at DATETIME, 
	owner TEXT, 
	dispatched BOOLEAN, 
	expires_at DATETIME, 
	cancelled_by TEXT, 
	idempotency_key TEXT, 
	idempotency_digest TEXT, 
	CONSTRAINT fz_requests_pk PRIMARY KEY (id)
);
INSERT INTO "fz_requests" VALUES('06637ab658c7adeb158fabc5','72bc83367dab7d18c14c1397a025a57592239b089f72b9b7c4fea5e7e64a105f','done',NULL,'to_fahrenheit',1,'request','generated',1,100,NULL,'{"approved":false,"result":98.6,"execution_id":"06637ab6c6db3d059fbc69e6","missing":[],"evidence":"examples","verified":true,"error":null,"error_code":null,"text":"Convert 37 degrees Celsius to Fahrenheit","examples":[{"args":[100],"kwargs":{},"result":212},{"args":[0],"kwargs":{},"result":32}],"arguments":{"celsius":37},"files":[],"network":[],"secrets":[],"responses":{},"target":null,"note":null,"failed_calls":[],"wanted_tasks":0,"tasks":[],"checks":[{"call":"to_fahrenheit(100)","expected":212,"actual":212.0,"error":null,"passed":true,"written_by":"requester"},{"call":"to_fahrenheit(0)","expected":32,"actual":32.0,"error":null,"passed":true,"written_by":"requester"}],"functions":[{"name":"to_fahrenheit","version":1,"status":"draft","code":"def to_fahrenheit(celsius: float) -> float:\n    \"\"\"Convert Celsius to Fahrenheit.\"\"\"\n    return celsius * 9 / 5 + 32\n","grants":{"secrets":[],"network":[],"files":{},"subprocess":false,"model":false}}],"model":"openai/scripted","steps":[{"step":"nominate","message":"There is nothing to reuse.","seconds":0.01},{"step":"write","message":"Writing a function.","seconds":0.05},{"step":"test","message":"to_fahrenheit passes 2 of 2 given examples.","seconds":6.75},{"step":"store","message":"Stored to_fahrenheit@1 as a draft.","seconds":6.77},{"step":"answer","message":"Running to_fahrenheit@1 as a preview.","seconds":6.77}],"background":false,"attempt":1,"caller":"operator"}',NULL,'2026-12-25 19:55:56.695469','2026-12-25 19:56:03.926327',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE fz_secrets (
	name TEXT NOT NULL, 
	ciphertext TEXT NOT NULL, 
	set_by TEXT NOT NULL, 
	set_at DATETIME NOT NULL, 
	CONSTRAINT fz_secrets_pk PRIMARY KEY (name)
);
INSERT INTO "fz_secrets" VALUES('api_key','gAAAAABrLspU_TNtexomFxGNvQVhnL8qhwtzQOlna95m4xiN9RBvAn4Ibtvg4UwGoUHrgz03IJc0B23bzGPyLrpLiOLmMpkmqmMG2D_Z_ZG5AN0-JrV5Qu0=','operator','2026-12-25 19:56:04.032985');
CREATE TABLE fz_tokens (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	role TEXT NOT NULL, 
	allow TEXT NOT NULL, 
	deny TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	expires_at DATETIME, 
	revoked_at DATETIME, 
	CONSTRAINT fz_tokens_pk PRIMARY KEY (id), 
	CONSTRAINT fz_tokens_digest_uq UNIQUE (digest)
);
INSERT INTO "fz_tokens" VALUES(1,'app','586f8c568a041b700e314574fe4e492c6bd95c6882ab85cf2bc9a24b3e6d5d77','author','[]','[]','2026-12-25 19:56:04.094264',NULL,NULL);
CREATE TABLE fz_triggers (
	kind TEXT NOT NULL, 
	source TEXT NOT NULL, 
	version_id INTEGER NOT NULL, 
	CONSTRAINT fz_triggers_pk PRIMARY KEY (kind, source, version_id), 
	CONSTRAINT fz_triggers_version_id_fk FOREIGN KEY(version_id) REFERENCES fz_versions (id)
);
INSERT INTO "fz_triggers" VALUES('after','sign',6);
CREATE TABLE fz_versions (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	content_hash TEXT NOT NULL, 
	definition TEXT NOT NULL, 
	summary TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	status TEXT NOT NULL, 
	active BOOLEAN NOT NULL, 
	decided_by TEXT, 
	decided_token_id INTEGER, 
	decided_at DATETIME, 
	note TEXT, 
	CONSTRAINT fz_versions_pk PRIMARY KEY (id), 
	CONSTRAINT fz_versions_fz_versions_active_ck_ck CHECK (NOT active OR status = 'approved'), 
	CONSTRAINT fz_versions_fz_versions_status_ck_ck CHECK (status IN ('draft', 'approved', 'rejected')), 
	CONSTRAINT fz_versions_name_fk FOREIGN KEY(name) REFERENCES fz_functions (name), 
	CONSTRAINT fz_versions_name_uq UNIQUE (name, number)
);
INSERT INTO "fz_versions" VALUES(1,'to_fahrenheit',1,'075c6350325fc5801a3a64f2113aff298fc05a87f299c86c83efa6f3e7325372','{"name":"to_fahrenheit","entry":"to_fahrenheit","source":"def to_fahrenheit(celsius: float) -> float:\n    \"\"\"Convert Celsius to Fahrenheit.\"\"\"\n    return celsius * 9 / 5 + 32\n","description":"Convert Celsius to Fahrenheit.","signature":"to_fahrenheit(celsius: float) -> float","is_async":false,"parameters":[{"name":"celsius","kind":"either"}],"input_schema":{"type":"object","properties":{"celsius":{"type":"number"}},"required":["celsius"],"additionalProperties":false},"output_schema":{"type":"number"},"imports":[],"dependencies":[],"examples":[{"args":[100],"kwargs":{},"result":212},{"args":[0],"kwargs":{},"result":32}],"timeout":30.0,"memory_mb":1024,"fresh":false,"labels":[],"idempotent":false,"risk":"low","grants":{"secrets":[],"network":[],"files":{},"subprocess":false,"model":false},"responses":{},"triggers":[],"content_hash":"075c6350325fc5801a3a64f2113aff298fc05a87f299c86c83efa6f3e7325372"}','"Convert Celsius to Fahrenheit."','{"request_id":"06637ab658c7adeb158fabc5","model":"openai/scripted","evidence":"examples","tested_with":{},"based_on":null}','operator','2026-12-25 19:56:03.892201','approved',1,'operator',NULL,'2026-12-25 19:56:03.937567','"Checked."');
INSERT INTO "fz_versions" VALUES(2,'area',1,'4f29903a2c4918930a9d0903950521732f9633a0811d94c73fab98264fbe527a','{"name":"area","entry":"area","source":"def area(width: float, height: float) -> float:\n    \"\"\"Area of a rectangle.\"\"\"\n    return width * height\n","description":"Area of a rectangle.","signature":"area(width: float, height: float) -> float","is_async":false,"parameters":[{"name":"width","kind":"either"},{"name":"height","kind":"either"}],"input_schema":{"type":"object","properties":{"width":{"type":"number"},"height":{"type":"number"}},"required":["width","height"],"additionalProperties":false},"output_schema":{"type":"number"},"imports":[],"dependencies":[],"examples":[],"timeout":30.0,"memory_mb":1024,"fresh":false,"labels":["geometry"],"idempotent":false,"risk":"low","grants":{"secrets":[],"network":[],"files":{},"subprocess":false,"model":false},"responses":{},"triggers":[],"content_hash":"4f29903a2c4918930a9d0903950521732f9633a0811d94c73fab98264fbe527a"}','"Area of a rectangle."','{"request_id":null,"model":null,"evidence":"none","tested_with":{},"based_on":null}','operator','2026-12-25 19:56:03.963616','approved',1,'operator',NULL,'2026-12-25 19:56:03.964342',NULL);
INSERT INTO "fz_versions" VALUES(3,'area',2,'842388828c5dc98a4ef1aa53c31d4da14435256ec016287429954e4de2487196','{"name":"area","entry":"area","source":"def area(width: float, height: float) -> float:\n    \"\"\"Area of a rectangle.\"\"\"\n    return height * width\n","description":"Area of a rectangle.","signature":"area(width: float, height: float) -> float","is_async":false,"parameters":[{"name":"width","kind":"either"},{"name":"height","kind":"either"}],"input_schema":{"type":"object","properties":{"width":{"type":"number"},"height":{"type":"number"}},"required":["width","height"],"additionalProperties":false},"output_schema":{"type":"number"},"imports":[],"dependencies":[],"examples":[],"timeout":30.0,"memory_mb":1024,"fresh":false,"labels":["geometry"],"idempotent":false,"risk":"low","grants":{"secrets":[],"network":[],"files":{},"subprocess":false,"model":false},"responses":{},"triggers":[],"content_hash":"842388828c5dc98a4ef1aa53c31d4da14435256ec016287429954e4de2487196"}','"Area of a rectangle."','{"request_id":null,"model":null,"evidence":"none","tested_with":{},"based_on":null}','operator','2026-12-25 19:56:03.980447','approved',0,'operator',NULL,'2026-12-25 19:56:03.981149',NULL);
INSERT INTO "fz_versions" VALUES(4,'square',1,'139afc3555963673087096b0e3fb00049baa87bc9fc0e10325f84be9db92abcc','{"name":"square","entry":"square","source":"def square(side: float):\n    return area(side, side)\n","description":"","signature":"square(side: float)","is_async":false,"parameters":[{"name":"side","kind":"either"}],"input_schema":{"type":"object","properties":{"side":{"type":"number"}},"required":["side"],"additionalProperties":false},"output_schema":{},"imports":[],"dependencies":[{"name":"area","version":null}],"examples":[],"timeout":30.0,"memory_mb":1024,"fresh":false,"labels":[],"idempotent":false,"risk":"low","grants":{"secrets":[],"network":[],"files":{},"subprocess":false,"model":false},"responses":{},"triggers":[],"content_hash":"139afc3555963673087096b0e3fb00049baa87bc9fc0e10325f84be9db92abcc"}','""','{"request_id":null,"model":null,"evidence":"none","tested_with":{},"based_on":null}','operator','2026-12-25 19:56:04.001754','approved',1,'operator',NULL,'2026-12-25 19:56:04.006967',NULL);
INSERT INTO "fz_versions" VALUES(5,'sign',1,'3c901250251f66f283155a6cc39f96122176ac18044a3b55f9dcca07176ac199','{"name":"sign","entry":"sign","source":"def sign(name: str):\n    return f''{name}:{len(api_key)}''\n","description":"","signature":"sign(name: str)","is_async":false,"parameters":[{"name":"name","kind":"either"}],"input_schema":{"type":"object","properties":{"name":{"type":"string"}},"required":["name"],"additionalProperties":false},"output_schema":{},"imports":[],"dependencies":[],"examples":[],"timeout":30.0,"memory_mb":1024,"fresh":false,"labels":[],"idempotent":false,"risk":"low","grants":{"secrets":["api_key"],"network":[],"files":{},"subprocess":false,"model":false},"responses":{},"triggers":[],"content_hash":"3c901250251f66f283155a6cc39f96122176ac18044a3b55f9dcca07176ac199"}','""','{"request_id":null,"model":null,"evidence":"none","tested_with":{},"based_on":null}','operator','2026-12-25 19:56:04.046644','approved',1,'operator',NULL,'2026-12-25 19:56:04.047416',NULL);
INSERT INTO "fz_versions" VALUES(6,'after_sign',1,'ebb22b10fab20c409385b5066bfce1d187ee497f90334e29ec8c99b7158d81a2','{"name":"after_sign","entry":"after_sign","source":"def after_sign(line: str):\n    return line.upper()\n","description":"","signature":"after_sign(line: str)","is_async":false,"parameters":[{"name":"line","kind":"either"}],"input_schema":{"type":"object","properties":{"line":{"type":"string"}},"required":["line"],"additionalProperties":false},"output_schema":{},"imports":[],"dependencies":[],"examples":[],"timeout":30.0,"memory_mb":1024,"fresh":false,"labels":[],"idempotent":false,"risk":"low","grants":{"secrets":[],"network":[],"files":{},"subprocess":false,"model":false},"responses":{},"triggers":[{"kind":"after","source":"sign","timezone":null}],"content_hash":"ebb22b10fab20c409385b5066bfce1d187ee497f90334e29ec8c99b7158d81a2"}','""','{"request_id":null,"model":null,"evidence":"none","tested_with":{},"based_on":null}','operator','2026-12-25 19:56:04.062330','approved',1,'operator',NULL,'2026-12-25 19:56:04.063380',NULL);
INSERT INTO "fz_versions" VALUES(7,'old',1,'63cd911a6f7ca5bac527ec8d27b4775822bcf4502fe0ecd4cf36983044276b3c','{"name":"old","entry":"old","source":"def old():\n    return 0\n","description":"","signature":"old()","is_async":false,"parameters":[],"input_schema":{"type":"object","properties":{},"required":[],"additionalProperties":false},"output_schema":{},"imports":[],"dependencies":[],"examples":[],"timeout":30.0,"memory_mb":1024,"fresh":false,"labels":[],"idempotent":false,"risk":"low","grants":{"secrets":[],"network":[],"files":{},"subprocess":false,"model":false},"responses":{},"triggers":[],"content_hash":"63cd911a6f7ca5bac527ec8d27b4775822bcf4502fe0ecd4cf36983044276b3c"}','""','{"request_id":null,"model":null,"evidence":"none","tested_with":{},"based_on":null}','operator','2026-12-25 19:56:04.078211','approved',0,'operator',NULL,'2026-12-25 19:56:04.078966',NULL);
INSERT INTO "fz_versions" VALUES(8,'pending',1,'9dc3bb4e4e59749a6260cd251c185d4e55aefb2deb835c0f8b70ec5893266c82','{"name":"pending","entry":"pending","source":"def pending():\n    return 1\n","description":"","signature":"pending()","is_async":false,"parameters":[],"input_schema":{"type":"object","properties":{},"required":[],"additionalProperties":false},"output_schema":{},"imports":[],"dependencies":[],"examples":[],"timeout":30.0,"memory_mb":1024,"fresh":false,"labels":[],"idempotent":false,"risk":"low","grants":{"secrets":[],"network":[],"files":{},"subprocess":false,"model":false},"responses":{},"triggers":[],"content_hash":"9dc3bb4e4e59749a6260cd251c185d4e55aefb2deb835c0f8b70ec5893266c82"}','""','{"request_id":null,"model":null,"evidence":"none","tested_with":{},"based_on":null}','app','2026-12-25 19:56:04.102214','draft',0,NULL,NULL,NULL,NULL);
INSERT INTO "fz_versions" VALUES(9,'poor',1,'8b5f631bc0fd56cbdedd309e322f836565e109a7c360757d81662b61ecf25818','{"name":"poor","entry":"poor","source":"def poor():\n    return 2\n","description":"","signature":"poor()","is_async":false,"parameters":[],"input_schema":{"type":"object","properties":{},"required":[],"additionalProperties":false},"output_schema":{},"imports":[],"dependencies":[],"examples":[],"timeout":30.0,"memory_mb":1024,"fresh":false,"labels":[],"idempotent":false,"risk":"low","grants":{"secrets":[],"network":[],"files":{},"subprocess":false,"model":false},"responses":{},"triggers":[],"content_hash":"8b5f631bc0fd56cbdedd309e322f836565e109a7c360757d81662b61ecf25818"}','""','{"request_id":null,"model":null,"evidence":"none","tested_with":{},"based_on":null}','app','2026-12-25 19:56:04.110038','rejected',0,'operator',NULL,'2026-12-25 19:56:04.112126','"No."');
CREATE INDEX fz_executions_by_chain ON fz_executions (chain_id) WHERE triggered_by IS NOT NULL;
CREATE INDEX fz_executions_by_function ON fz_executions (function, id);
CREATE UNIQUE INDEX fz_executions_by_key ON fz_executions (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX fz_executions_by_parent ON fz_executions (parent_id, id) WHERE parent_id IS NOT NULL;
CREATE INDEX fz_executions_by_status ON fz_executions (status, id);
CREATE INDEX fz_executions_by_token ON fz_executions (token_id, id) WHERE token_id IS NOT NULL;
CREATE INDEX fz_functions_by_revision ON fz_functions (revision);
CREATE INDEX fz_requests_by_fingerprint ON fz_requests (fingerprint, id);
CREATE UNIQUE INDEX fz_requests_by_key ON fz_requests (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX fz_requests_by_status ON fz_requests (status, id);
CREATE UNIQUE INDEX fz_tokens_one_live ON fz_tokens (name) WHERE revoked_at IS NULL;
CREATE INDEX fz_versions_by_status ON fz_versions (status, name);
CREATE UNIQUE INDEX fz_versions_one_active ON fz_versions (name) WHERE active;
CREATE INDEX fz_dependencies_by_name ON fz_dependencies (name);
CREATE TRIGGER fz_versions_keep_content BEFORE UPDATE OF id, name, number, content_hash, definition, summary, origin, created_by, created_at ON fz_versions FOR EACH ROW WHEN (TRUE) BEGIN SELECT RAISE(ABORT, 'versions are immutable'); END;
CREATE TRIGGER fz_versions_keep_decision BEFORE UPDATE OF status, decided_by, decided_token_id, decided_at ON fz_versions FOR EACH ROW WHEN (OLD.status <> 'draft') BEGIN SELECT RAISE(ABORT, 'versions are immutable'); END;
CREATE TRIGGER fz_versions_keep_history BEFORE DELETE ON fz_versions FOR EACH ROW WHEN (TRUE) BEGIN SELECT RAISE(ABORT, 'versions are immutable'); END;
COMMIT;
