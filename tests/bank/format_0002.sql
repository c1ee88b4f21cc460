-- A bank of format 2, as SQL. It must never change, and must always open.
BEGIN TRANSACTION;
CREATE TABLE annotations (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	node INTEGER, 
	author TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	score DOUBLE, 
	label TEXT, 
	correction TEXT, 
	comment TEXT, sample TEXT, fields TEXT, by_model BOOLEAN, needs_review BOOLEAN, 
	PRIMARY KEY (id)
);
INSERT INTO "annotations" VALUES('034581133a84cdbc','75d8ab1e39d9c656',NULL,'fixture',1.79821252353682136532e+09,1.0,NULL,'"five"',NULL,'57f56cbcae14a83091989103e1c6021e','null',0,0);
INSERT INTO "annotations" VALUES('9a47e48599f1e351','364eea2ed60d8a28',NULL,'fixture',1.79821252382334136965e+09,NULL,'loans','null',NULL,'f0d9c42e4fd87b62ca4e081c9371336c','{"team":"loans"}',0,1);
CREATE TABLE attachments (
	digest TEXT NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "attachments" VALUES('77d394b2c475b7848c062fe52153040f',X'6174746163686564');
CREATE TABLE blobs (
	digest TEXT NOT NULL, 
	parent TEXT, 
	body TEXT NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "blobs" VALUES('9d83dfc0b6353f073dfa275e21b5d71b','16ccdcb0ebde2b1de65d664b5f43ee5d','{"role":"user","content":"2 + 3?"}');
INSERT INTO "blobs" VALUES('16ccdcb0ebde2b1de65d664b5f43ee5d',NULL,'{"role":"system","content":"Do sums."}');
INSERT INTO "blobs" VALUES('fb3057a78ad3c9671c324b431d0a7564',NULL,'[{"type":"function","function":{"name":"add","description":"Add two numbers.","parameters":{"additionalProperties":false,"properties":{"a":{"type":"integer"},"b":{"type":"integer"}},"required":["a","b"],"type":"object"}}},{"type":"function","function":{"name":"mul","description":"Multiply two numbers.","parameters":{"additionalProperties":false,"properties":{"a":{"type":"integer"},"b":{"type":"integer"}},"required":["a","b"],"type":"object"}}}]');
INSERT INTO "blobs" VALUES('a690b75ea8311592656195650a100d04','ed40ddf654a5632474ed13d958a83c26','{"role":"tool","tool_call_id":"call_2_0","content":"5"}');
INSERT INTO "blobs" VALUES('ed40ddf654a5632474ed13d958a83c26','9d83dfc0b6353f073dfa275e21b5d71b','{"role":"assistant","content":null,"tool_calls":[{"id":"call_2_0","type":"function","function":{"name":"add","arguments":"{\"a\": 2, \"b\": 3}"}}]}');
INSERT INTO "blobs" VALUES('2e41ec91e47dac8f1cb879db32b64206','e8ededb6704b7c18a380a97813924bf7','{"role":"assistant","content":"5"}');
INSERT INTO "blobs" VALUES('e8ededb6704b7c18a380a97813924bf7','d3d9ecafa9975043433352a7fe6172bd','{"role":"tool","tool_call_id":"call_2_0","content":"5"}');
INSERT INTO "blobs" VALUES('d3d9ecafa9975043433352a7fe6172bd','5f477a90032f99079edb3cde35b03fbc','{"role":"assistant","content":null,"tool_calls":[{"id":"call_2_0","type":"function","function":{"name":"add","arguments":"{\"a\": 2, \"b\": 3}"}}]}');
INSERT INTO "blobs" VALUES('5f477a90032f99079edb3cde35b03fbc',NULL,'{"role":"user","content":"2 + 3?"}');
INSERT INTO "blobs" VALUES('bae9d48bae283332f22cba2a256ad2a8','ed40ddf654a5632474ed13d958a83c26','{"role":"tool","tool_call_id":"call_2_0","content":"7"}');
INSERT INTO "blobs" VALUES('c1697fad76b928326b8946a34dea0e7e','42138c70cfa555bdec59f20f89074591','{"role":"assistant","content":"7"}');
INSERT INTO "blobs" VALUES('42138c70cfa555bdec59f20f89074591','d3d9ecafa9975043433352a7fe6172bd','{"role":"tool","tool_call_id":"call_2_0","content":"7"}');
INSERT INTO "blobs" VALUES('95c869b7d774bcc7bd03e32776ac571d','12b5bb3c0fa3d3a39e00cc9005b2b501','{"role":"user","content":"my loan"}');
INSERT INTO "blobs" VALUES('12b5bb3c0fa3d3a39e00cc9005b2b501',NULL,'{"role":"system","content":"loan means loans"}');
INSERT INTO "blobs" VALUES('da079deed2eeff04563b7ed151179a23','d20cb0d292ca29615fa035149eb3aa99','{"role":"user","content":"my card"}');
INSERT INTO "blobs" VALUES('d20cb0d292ca29615fa035149eb3aa99',NULL,'{"role":"system","content":"Route it."}');
INSERT INTO "blobs" VALUES('c845b33b0fc3a94f107b63daa334c44e','12b5bb3c0fa3d3a39e00cc9005b2b501','{"role":"user","content":"my card"}');
PRAGMA writable_schema=ON;
INSERT INTO sqlite_master(type,name,tbl_name,rootpage,sql)VALUES('table','chunk_words','chunk_words',0,'CREATE VIRTUAL TABLE chunk_words USING fts5(words, tokenize=ascii, detail=none, columnsize=0)');
CREATE TABLE 'chunk_words_config'(k PRIMARY KEY, v) WITHOUT ROWID;
INSERT INTO "chunk_words_config" VALUES('version',4);
CREATE TABLE 'chunk_words_content'(id INTEGER PRIMARY KEY, c0);
INSERT INTO "chunk_words_content" VALUES(743348277261873252,'02c4d0f58881ca68c3f5141b52e1f8cc3 bird bird pelican eat fish');
CREATE TABLE 'chunk_words_data'(id INTEGER PRIMARY KEY, block BLOB);
INSERT INTO "chunk_words_data" VALUES(1,X'0106');
INSERT INTO "chunk_words_data" VALUES(10,X'000000000101010001010101');
INSERT INTO "chunk_words_data" VALUES(137438953473,X'0000006E223030326334643066353838383163613638633366353134316235326531663863633385949CF58EEAAFB06401046269726485949CF58EEAAFB064010365617485949CF58EEAAFB06401046669736885949CF58EEAAFB064010770656C6963616E85949CF58EEAAFB064042C0F0E0F');
CREATE TABLE 'chunk_words_idx'(segid, term, pgno, PRIMARY KEY(segid, term)) WITHOUT ROWID;
INSERT INTO "chunk_words_idx" VALUES(1,X'',2);
CREATE TABLE chunks (
	number BIGINT NOT NULL, 
	collection TEXT NOT NULL, 
	source TEXT NOT NULL, 
	place TEXT NOT NULL, 
	text TEXT NOT NULL, 
	PRIMARY KEY (number)
);
INSERT INTO "chunks" VALUES(743348277261873252,'notes','birds.md','Birds','# Birds
Pelicans eat fish.');
CREATE TABLE datasets (
	name TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	length INTEGER NOT NULL, 
	origin TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (name, version)
);
INSERT INTO "datasets" VALUES('tickets',1,'d885e80a0b0c358734b48cb62648b7f0',2,'t.csv',1.79821252399721646314e+09);
CREATE TABLE evaluations (
	id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	score DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "evaluations" VALUES('308abc4f14a4a522','ac923bf502f62845e409ea05e614896d','router','{"data": "tickets@1[1:]", "scorer": "exact", "prompts": ["5d40475ec62eb304"], "practice": false}',1.79821252454216384884e+09,1.0);
INSERT INTO "evaluations" VALUES('bd893cf5e077745b','65d9ef50a91467114194fe0db218a833','router','{"data": "the given items", "scorer": "exact", "prompts": ["d6d0212d907b681b"]}',1.79821252461154770848e+09,NULL);
CREATE TABLE items (
	dataset TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (dataset, number)
);
INSERT INTO "items" VALUES('d885e80a0b0c358734b48cb62648b7f0',0,'["my loan","loans",{},{"a.txt":"77d394b2c475b7848c062fe52153040f"}]');
INSERT INTO "items" VALUES('d885e80a0b0c358734b48cb62648b7f0',1,'["my card","cards",{},{}]');
CREATE TABLE nodes (
	run_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	parent INTEGER, 
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	status TEXT NOT NULL, 
	started DOUBLE NOT NULL, 
	ended DOUBLE, 
	opened INTEGER NOT NULL, 
	closed INTEGER, 
	input_tokens INTEGER NOT NULL, 
	output_tokens INTEGER NOT NULL, 
	input TEXT NOT NULL, 
	output TEXT NOT NULL, 
	details TEXT, 
	PRIMARY KEY (run_id, number)
);
INSERT INTO "nodes" VALUES('75d8ab1e39d9c656',0,NULL,'calc','agent','done',1.79821252113680052752e+09,1.79821252325662589077e+09,1,12,0,0,'"2 + 3?"','"5"','{"changes":[[11,"conversation","extend",{"$":"tuple","v":["calc"]},{"$":"messages","v":"2e41ec91e47dac8f1cb879db32b64206"},false]]}');
INSERT INTO "nodes" VALUES('75d8ab1e39d9c656',1,0,'fake','llm','done',1.79821252120065355308e+09,1.79821252320873188968e+09,2,3,0,0,'{"$":"request","v":["9d83dfc0b6353f073dfa275e21b5d71b",{"$":"blob","v":"fb3057a78ad3c9671c324b431d0a7564"},null,{}]}','{"$":"reply","v":["",[["add",{"a":2,"b":3},""]],0,0]}',NULL);
INSERT INTO "nodes" VALUES('75d8ab1e39d9c656',2,0,'add','tool','done',1.79821252321938633914e+09,1.79821252322343468664e+09,5,6,0,0,'{"a":2,"b":3}','5',NULL);
INSERT INTO "nodes" VALUES('75d8ab1e39d9c656',3,0,'fake','llm','done',1.7982125232270050049e+09,1.79821252325118684763e+09,8,9,0,0,'{"$":"request","v":["a690b75ea8311592656195650a100d04",{"$":"blob","v":"fb3057a78ad3c9671c324b431d0a7564"},null,{}]}','{"$":"reply","v":["5",[],0,0]}',NULL);
INSERT INTO "nodes" VALUES('5fd4a10b9ff1a5cc',0,NULL,'calc','agent','done',1.7982125233235116005e+09,1.79821252336475396159e+09,1,10,0,0,'"2 + 3?"','"7"','{"changes":[[9,"conversation","extend",{"$":"tuple","v":["calc"]},{"$":"messages","v":"c1697fad76b928326b8946a34dea0e7e"},false]]}');
INSERT INTO "nodes" VALUES('5fd4a10b9ff1a5cc',1,0,'fake','llm','done',1.79821252332388234135e+09,1.79821252332417345042e+09,2,3,0,0,'{"$":"request","v":["9d83dfc0b6353f073dfa275e21b5d71b",{"$":"blob","v":"fb3057a78ad3c9671c324b431d0a7564"},null,{}]}','{"$":"reply","v":["",[["add",{"a":2,"b":3},""]],0,0]}','{"reused":true}');
INSERT INTO "nodes" VALUES('5fd4a10b9ff1a5cc',2,0,'add','tool','done',1.79821252332422327991e+09,1.798212523324347496e+09,4,5,0,0,'{"a":2,"b":3}','7','{"output_edited":true}');
INSERT INTO "nodes" VALUES('5fd4a10b9ff1a5cc',3,0,'fake','llm','done',1.79821252332451176638e+09,1.79821252334224724765e+09,6,7,0,0,'{"$":"request","v":["bae9d48bae283332f22cba2a256ad2a8",{"$":"blob","v":"fb3057a78ad3c9671c324b431d0a7564"},null,{}]}','{"$":"reply","v":["7",[],0,0]}',NULL);
INSERT INTO "nodes" VALUES('364eea2ed60d8a28',0,NULL,'router','agent','done',1.79821252370463609696e+09,1.7982125237106761932e+09,1,5,0,0,'"my loan"','"loans"',NULL);
INSERT INTO "nodes" VALUES('364eea2ed60d8a28',1,0,'default','llm','done',1.79821252370499610898e+09,1.79821252370612525935e+09,2,3,9,1,'{"$":"request","v":["95c869b7d774bcc7bd03e32776ac571d",[],{"type":"object","properties":{"value":{"enum":["cards","loans"],"type":"string"}},"required":["value"],"additionalProperties":false},{}]}','{"$":"reply","v":["{\"value\": \"loans\"}",[],9,1]}',NULL);
INSERT INTO "nodes" VALUES('dfe53e147d1ecb05',0,NULL,'router','agent','done',1.79821252455928540228e+09,1.79821252457042336466e+09,1,5,0,0,'"my card"','"cards"',NULL);
INSERT INTO "nodes" VALUES('dfe53e147d1ecb05',1,0,'default','llm','done',1.79821252455947732922e+09,1.79821252456458044056e+09,2,3,9,1,'{"$":"request","v":["da079deed2eeff04563b7ed151179a23",[],{"type":"object","properties":{"value":{"enum":["cards","loans"],"type":"string"}},"required":["value"],"additionalProperties":false},{}]}','{"$":"reply","v":["{\"value\": \"cards\"}",[],9,1]}',NULL);
INSERT INTO "nodes" VALUES('c79a35394cf3a422',0,NULL,'router','agent','done',1.79821252464480948445e+09,1.79821252465246033671e+09,1,5,0,0,'"my card"','"cards"',NULL);
INSERT INTO "nodes" VALUES('c79a35394cf3a422',1,0,'default','llm','done',1.79821252464502811434e+09,1.79821252464530754091e+09,2,3,9,1,'{"$":"request","v":["c845b33b0fc3a94f107b63daa334c44e",[],{"type":"object","properties":{"value":{"enum":["cards","loans"],"type":"string"}},"required":["value"],"additionalProperties":false},{}]}','{"$":"reply","v":["{\"value\": \"cards\"}",[],9,1]}',NULL);
CREATE TABLE oxybank_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT oxybank_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "oxybank_version" VALUES('0002');
CREATE TABLE preferences (
	id TEXT NOT NULL, 
	better TEXT NOT NULL, 
	worse TEXT NOT NULL, 
	author TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "preferences" VALUES('717ff8f319800ae9','75d8ab1e39d9c656','5fd4a10b9ff1a5cc','fixture',1.79821252362772607798e+09);
CREATE TABLE promotions (
	id TEXT NOT NULL, 
	prompt TEXT NOT NULL, 
	over TEXT NOT NULL, 
	author TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	withdrawn DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "promotions" VALUES('b5de3f9ee02444ec','d6d0212d907b681b','5d40475ec62eb304','fixture',1.7982125245868573189e+09,NULL);
CREATE TABLE prompts (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	part TEXT NOT NULL, 
	text TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	parent TEXT, 
	origin TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "prompts" VALUES('fd19cd4d5bd17afa','calc','prompt','Do sums.',1,NULL,'its definition',1.79821252328797245023e+09);
INSERT INTO "prompts" VALUES('d6d0212d907b681b','router','prompt','loan means loans',1,NULL,'its definition',1.79821252372994494442e+09);
INSERT INTO "prompts" VALUES('5d40475ec62eb304','router','prompt','Route it.',2,'d6d0212d907b681b','its definition',1.79821252457209730148e+09);
CREATE TABLE replies (
	"key" TEXT NOT NULL, 
	reply TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "replies" VALUES('b85c9b6d1334e7cc5f922c8ec2427927','{"$":"reply","v":["",[["add",{"a":2,"b":3},""]],0,0]}',1.7982125231746664047e+09);
INSERT INTO "replies" VALUES('1d4e445de919078e3f866c76ea41502e','{"$":"reply","v":["5",[],0,0]}',1.79821252324800753591e+09);
INSERT INTO "replies" VALUES('a61584dde65e412c58b9c24cc1f1f259','{"$":"reply","v":["7",[],0,0]}',1.79821252333794116967e+09);
CREATE TABLE results (
	evaluation TEXT NOT NULL, 
	item INTEGER NOT NULL, 
	repeat INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (evaluation, item, repeat)
);
INSERT INTO "results" VALUES('bd893cf5e077745b',0,0,'e905e02d93a9548166a9002dd5b52266 {"item":0,"repeat":0,"output":"cards","error":null,"score":1.0,"reason":"","run_id":"c79a35394cf3a422","seconds":0.007650852203369141,"tokens":10,"cost":null,"calls":2,"practice":false}');
CREATE TABLE reviews (
	id TEXT NOT NULL, 
	sample TEXT NOT NULL, 
	status TEXT, 
	undoes TEXT, 
	author TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "reviews" VALUES('6aab4930cd6d2d1e','f0d9c42e4fd87b62ca4e081c9371336c','rejected',NULL,'fixture',1.79821252385876822468e+09);
INSERT INTO "reviews" VALUES('5c8c5d91cca55ae9','f0d9c42e4fd87b62ca4e081c9371336c',NULL,'6aab4930cd6d2d1e','fixture',1.79821252390905475613e+09);
INSERT INTO "reviews" VALUES('3944ffd61e6fce0f','f0d9c42e4fd87b62ca4e081c9371336c','approved',NULL,'fixture',1.79821252396155571934e+09);
CREATE TABLE rewards (
	run_id TEXT NOT NULL, 
	node INTEGER NOT NULL, 
	scorer TEXT NOT NULL, 
	name TEXT NOT NULL, 
	score DOUBLE NOT NULL, 
	reason TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (run_id, node, scorer)
);
INSERT INTO "rewards" VALUES('364eea2ed60d8a28',0,'lambda','router',0.5,'',1.79821252375935554499e+09);
CREATE TABLE rules (
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "rules" VALUES('00788b06','{"name": "router", "status": null, "rate": 1.0, "template": "triage", "when": null}');
CREATE TABLE run_prompts (
	run_id TEXT NOT NULL, 
	prompt TEXT NOT NULL, 
	PRIMARY KEY (run_id, prompt)
)
 WITHOUT ROWID

;
INSERT INTO "run_prompts" VALUES('364eea2ed60d8a28','d6d0212d907b681b');
INSERT INTO "run_prompts" VALUES('5fd4a10b9ff1a5cc','fd19cd4d5bd17afa');
INSERT INTO "run_prompts" VALUES('75d8ab1e39d9c656','fd19cd4d5bd17afa');
INSERT INTO "run_prompts" VALUES('c79a35394cf3a422','d6d0212d907b681b');
INSERT INTO "run_prompts" VALUES('dfe53e147d1ecb05','5d40475ec62eb304');
INSERT INTO sqlite_master(type,name,tbl_name,rootpage,sql)VALUES('table','run_words','run_words',0,'CREATE VIRTUAL TABLE run_words USING fts5(words, tokenize=ascii, detail=none, columnsize=0)');
CREATE TABLE 'run_words_config'(k PRIMARY KEY, v) WITHOUT ROWID;
INSERT INTO "run_words_config" VALUES('version',4);
CREATE TABLE 'run_words_content'(id INTEGER PRIMARY KEY, c0);
INSERT INTO "run_words_content" VALUES(811878486552086798,'calc 2 3 5 fak add');
INSERT INTO "run_words_content" VALUES(811878495450382826,'calc 2 3 7 fak add');
INSERT INTO "run_words_content" VALUES(811878497031767790,'router my loan default valu');
INSERT INTO "run_words_content" VALUES(811878500588422156,'router my card default valu');
INSERT INTO "run_words_content" VALUES(811878500943815680,'router my card default valu');
CREATE TABLE 'run_words_data'(id INTEGER PRIMARY KEY, block BLOB);
INSERT INTO "run_words_data" VALUES(1,X'051B');
INSERT INTO "run_words_data" VALUES(10,X'00000000010A0A000A0101010201010301010401010501010601010701010801010901010A0101');
INSERT INTO "run_words_data" VALUES(137438953473,X'0000002B02303285D18BF2F4DEF0890E01013385D18BF2F4DEF0890E010463616C6385D18BF2F4DEF0890E040C0C');
INSERT INTO "run_words_data" VALUES(274877906945,X'0000005902303285D18BF2F4DEF0890E000001013385D18BF2F4DEF0890E000001013585D18BF2F4DEF0890E010361646485D18BF2F4DEF0890E010463616C6385D18BF2F4DEF0890E0000010366616B85D18BF2F4DEF0890E040E0E0C0E11');
INSERT INTO "run_words_data" VALUES(412316860417,X'0000005302303285D18BF385A8B2C1EA01013385D18BF385A8B2C1EA01013785D18BF385A8B2C1EA010361646485D18BF385A8B2C1EA010463616C6385D18BF385A8B2C1EA010366616B85D18BF385A8B2C1EA040C0C0C0E0F');
INSERT INTO "run_words_data" VALUES(549755813889,X'0000005F02303285D18BF385A8B2C1EA000001013385D18BF385A8B2C1EA000001013785D18BF385A8B2C1EA0000010361646485D18BF385A8B2C1EA0000010463616C6385D18BF385A8B2C1EA0000010366616B85D18BF385A8B2C1EA0000040E0E0E1011');
INSERT INTO "run_words_data" VALUES(687194767361,X'00000052083064656661756C7485D18BF388A1B6C6EE01046C6F616E85D18BF388A1B6C6EE01026D7985D18BF388A1B6C6EE0106726F7574657285D18BF388A1B6C6EE010476616C7585D18BF388A1B6C6EE04120F0D11');
INSERT INTO "run_words_data" VALUES(824633720833,X'0000005C083064656661756C7485D18BF388A1B6C6EE000001046C6F616E85D18BF388A1B6C6EE000001026D7985D18BF388A1B6C6EE00000106726F7574657285D18BF388A1B6C6EE0000010476616C7585D18BF388A1B6C6EE00000414110F13');
INSERT INTO "run_words_data" VALUES(962072674305,X'0000005205306361726485D18BF38EF1B3840C010764656661756C7485D18BF38EF1B3840C01026D7985D18BF38EF1B3840C0106726F7574657285D18BF38EF1B3840C010476616C7585D18BF38EF1B3840C040F120D11');
INSERT INTO "run_words_data" VALUES(1099511627777,X'0000005C05306361726485D18BF38EF1B3840C0000010764656661756C7485D18BF38EF1B3840C000001026D7985D18BF38EF1B3840C00000106726F7574657285D18BF38EF1B3840C0000010476616C7585D18BF38EF1B3840C00000411140F13');
INSERT INTO "run_words_data" VALUES(1236950581249,X'0000005205306361726485D18BF38FC690E400010764656661756C7485D18BF38FC690E40001026D7985D18BF38FC690E4000106726F7574657285D18BF38FC690E400010476616C7585D18BF38FC690E400040F120D11');
INSERT INTO "run_words_data" VALUES(1374389534721,X'0000005C05306361726485D18BF38FC690E4000000010764656661756C7485D18BF38FC690E400000001026D7985D18BF38FC690E40000000106726F7574657285D18BF38FC690E4000000010476616C7585D18BF38FC690E40000000411140F13');
CREATE TABLE 'run_words_idx'(segid, term, pgno, PRIMARY KEY(segid, term)) WITHOUT ROWID;
INSERT INTO "run_words_idx" VALUES(1,X'',2);
INSERT INTO "run_words_idx" VALUES(2,X'',2);
INSERT INTO "run_words_idx" VALUES(3,X'',2);
INSERT INTO "run_words_idx" VALUES(4,X'',2);
INSERT INTO "run_words_idx" VALUES(5,X'',2);
INSERT INTO "run_words_idx" VALUES(6,X'',2);
INSERT INTO "run_words_idx" VALUES(7,X'',2);
INSERT INTO "run_words_idx" VALUES(8,X'',2);
INSERT INTO "run_words_idx" VALUES(9,X'',2);
INSERT INTO "run_words_idx" VALUES(10,X'',2);
CREATE TABLE runs (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	status TEXT NOT NULL, 
	session TEXT, 
	started DOUBLE NOT NULL, 
	ended DOUBLE, 
	summary TEXT NOT NULL, 
	scopes TEXT, 
	family TEXT NOT NULL, 
	forked_from TEXT, 
	forked_at TEXT, 
	host TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	heartbeat DOUBLE NOT NULL, place BIGINT, tokens BIGINT, size BIGINT, practice BOOLEAN, edited BOOLEAN, score DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES('75d8ab1e39d9c656','calc','done','s',1798212521.13088,1.79821252325667810438e+09,'{"input":"2 + 3?","output":"5","calls":4,"tokens":0,"practice":false,"fork":""}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}}}','75d8ab1e39d9c656',NULL,NULL,'fixture',1,1.79821252325725960737e+09,811878486552086798,0,2097,0,0,1.0);
INSERT INTO "runs" VALUES('5fd4a10b9ff1a5cc','calc','done','s',1.79821252330331563949e+09,1.79821252336477327348e+09,'{"input":"2 + 3?","output":"7","calls":4,"tokens":0,"practice":false,"fork":"add: output 7"}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}}}','75d8ab1e39d9c656','75d8ab1e39d9c656','75d8ab1e39d9c656-2','fixture',1,1.79821252337944030757e+09,811878495450382826,0,2133,0,1,NULL);
INSERT INTO "runs" VALUES('364eea2ed60d8a28','router','done',NULL,1.7982125236893959046e+09,1.79821252371069169049e+09,'{"input":"my loan","output":"loans","calls":2,"tokens":10,"practice":false,"fork":""}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}}}','364eea2ed60d8a28',NULL,NULL,'fixture',1,1.79821252371571350101e+09,811878497031767790,10,548,0,0,0.5);
INSERT INTO "runs" VALUES('dfe53e147d1ecb05','router','done',NULL,1798212524.55772,1.79821252457046222694e+09,'{"input":"my card","output":"cards","calls":2,"tokens":10,"practice":false,"fork":""}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}}}','dfe53e147d1ecb05',NULL,NULL,'fixture',1,1.79821252457061409946e+09,811878500588422156,10,541,0,0,NULL);
INSERT INTO "runs" VALUES('c79a35394cf3a422','router','done',NULL,1.79821252464448642733e+09,1.79821252465249514576e+09,'{"input":"my card","output":"cards","calls":2,"tokens":10,"practice":false,"fork":""}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}}}','c79a35394cf3a422',NULL,NULL,'fixture',1,1.79821252465264987945e+09,811878500943815680,10,548,0,0,NULL);
CREATE TABLE samples (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	node INTEGER NOT NULL, 
	against TEXT, 
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	template TEXT NOT NULL, 
	content TEXT NOT NULL, 
	failed BOOLEAN NOT NULL, 
	created DOUBLE NOT NULL, 
	assignee TEXT, 
	holder TEXT, 
	held_until DOUBLE, 
	status TEXT NOT NULL, 
	verdict TEXT NOT NULL, 
	priority DOUBLE NOT NULL, 
	updated DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "samples" VALUES('57f56cbcae14a83091989103e1c6021e','75d8ab1e39d9c656',0,NULL,'calc','agent','quality','["2 + 3?","5",null]',0,1.79821252345558810236e+09,NULL,NULL,NULL,'approved','{"score":1.0,"correction":"five","fields":{},"author":"fixture","model_labelled":false}',1.0,1.79821252353682136532e+09);
INSERT INTO "samples" VALUES('f0d9c42e4fd87b62ca4e081c9371336c','364eea2ed60d8a28',0,NULL,'router','agent','triage','["my loan","loans",null]',0,1.79821252373063850396e+09,NULL,NULL,NULL,'approved','{"label":"loans","fields":{"team":"loans"},"author":"fixture","model_labelled":false}',0.5,1.79821252396155571934e+09);
CREATE TABLE scopes (
	owner TEXT NOT NULL, 
	session TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	updated DOUBLE NOT NULL, 
	PRIMARY KEY (owner, session, scope, name)
);
INSERT INTO "scopes" VALUES('fixture','','app','524943eb094d273c0d571bc566802d8c','["seen",{"ids":{"$":"tuple","v":[1,2]}}]',1.79821252325853562356e+09);
INSERT INTO "scopes" VALUES('fixture','bbf7769fea5c8d41a9068bd6edbb2c13','conversation','785e9bbd2887de1f4bcf7f78cb014015','["calc",{"$":"messages","v":"2e41ec91e47dac8f1cb879db32b64206"}]',1.7982125232817454338e+09);
CREATE TABLE sightings (
	run_id TEXT NOT NULL, 
	node INTEGER NOT NULL, 
	sample TEXT NOT NULL, 
	PRIMARY KEY (run_id, node, sample)
);
INSERT INTO "sightings" VALUES('75d8ab1e39d9c656',0,'57f56cbcae14a83091989103e1c6021e');
INSERT INTO "sightings" VALUES('364eea2ed60d8a28',0,'f0d9c42e4fd87b62ca4e081c9371336c');
CREATE TABLE tags (
	run_id TEXT NOT NULL, 
	tag TEXT NOT NULL, 
	PRIMARY KEY (run_id, tag)
);
INSERT INTO "tags" VALUES('75d8ab1e39d9c656','kept');
INSERT INTO "tags" VALUES('dfe53e147d1ecb05','evaluation');
INSERT INTO "tags" VALUES('c79a35394cf3a422','evaluation');
CREATE TABLE templates (
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "templates" VALUES('triage','{"name": "triage", "fields": [{"name": "team", "kind": "label", "question": "Team", "required": true, "choices": ["cards", "loans"]}, {"name": "note", "kind": "text", "question": "Note", "required": false, "choices": []}], "review": true, "instructions": ""}');
CREATE TABLE vectors (
	digest TEXT NOT NULL, 
	vector BLOB NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "vectors" VALUES('05b0f436edd04b0a245468277600cfa9',X'2EF9643F2EF9E43E');
CREATE INDEX ix_runs_started ON runs (started);
CREATE INDEX ix_runs_family ON runs (family);
CREATE INDEX ix_annotations_run_id ON annotations (run_id);
CREATE INDEX ix_preferences_better ON preferences (better);
CREATE INDEX ix_preferences_worse ON preferences (worse);
CREATE INDEX ix_runs_place ON runs (place);
CREATE INDEX ix_runs_score ON runs (score);
CREATE INDEX ix_annotations_sample ON annotations (sample);
CREATE INDEX ix_tags_tag ON tags (tag);
CREATE INDEX ix_samples_run_id ON samples (run_id);
CREATE INDEX ix_sightings_sample ON sightings (sample);
CREATE INDEX ix_reviews_sample ON reviews (sample);
CREATE INDEX ix_reviews_undoes ON reviews (undoes);
CREATE INDEX ix_chunks_collection ON chunks (collection);
CREATE INDEX ix_prompts_name ON prompts (name);
CREATE INDEX ix_evaluations_key ON evaluations ("key");
CREATE INDEX ix_runs_name ON runs (name, place);
CREATE INDEX ix_runs_status ON runs (status, place);
CREATE INDEX ix_samples_queue ON samples (status, priority, created);
PRAGMA writable_schema=OFF;
COMMIT;
