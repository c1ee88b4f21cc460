-- A bank of format 3, as SQL. It must never change, and must always open.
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
	comment TEXT, sample TEXT, fields TEXT, by_model BOOLEAN, needs_review BOOLEAN, seen TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "annotations" VALUES('a9905d526d4dcfef','ebd77b3dcf164ba1',NULL,'fixture',1.7982129315033206939e+09,1.0,NULL,'"five"',NULL,'57f56cbcae14a83091989103e1c6021e','null',0,0,NULL);
INSERT INTO "annotations" VALUES('fa77867a2e8083de','3a5c972f275434bd',NULL,'fixture',1.79821293157571053498e+09,NULL,'loans','null',NULL,'f0d9c42e4fd87b62ca4e081c9371336c','{"team":"loans"}',0,1,NULL);
INSERT INTO "annotations" VALUES('11a9c534b19cb8f5','6bb106ba58297735',NULL,'first',1.79854317201172447205e+09,0.0,NULL,'"one"',NULL,'27f22c0b9b2b055a6347efab43103b3f','{"rating":1,"correction":"one"}',0,0,'');
INSERT INTO "annotations" VALUES('dd9afd4ee29a20f7','6bb106ba58297735',NULL,'second',1798543172.02539,0.25,NULL,'"two"',NULL,'27f22c0b9b2b055a6347efab43103b3f','{"rating":2,"correction":"two"}',0,0,'');
CREATE TABLE attachments (
	digest TEXT NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "attachments" VALUES('77d394b2c475b7848c062fe52153040f',X'6174746163686564');
CREATE TABLE blobs (
	digest TEXT NOT NULL, 
	previous TEXT, 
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
INSERT INTO "blobs" VALUES('31b2a5283ab7749af2ffcb3ee03ea3bc',NULL,'["line 0 of the diary of the diary of the diary of the diary ","line 1 of the diary of the diary of the diary of the diary ","line 2 of the diary of the diary of the diary of the diary ","line 3 of the diary of the diary of the diary of the diary "]');
INSERT INTO "blobs" VALUES('6860e8cfce8ef1bbda435e416281599b',NULL,'["line 4 of the diary of the diary of the diary of the diary ","line 5 of the diary of the diary of the diary of the diary ","line 6 of the diary of the diary of the diary of the diary ","line 7 of the diary of the diary of the diary of the diary "]');
INSERT INTO "blobs" VALUES('0eed7fbdc7eae02b6cca0cf98046216a',NULL,'["line 8 of the diary of the diary of the diary of the diary ","line 9 of the diary of the diary of the diary of the diary ","line 10 of the diary of the diary of the diary of the diary ","line 11 of the diary of the diary of the diary of the diary "]');
INSERT INTO "blobs" VALUES('5590f1d66cc9d849f5b61548b154af55',NULL,'["line 12 of the diary of the diary of the diary of the diary ","line 13 of the diary of the diary of the diary of the diary ","line 14 of the diary of the diary of the diary of the diary ","line 15 of the diary of the diary of the diary of the diary "]');
INSERT INTO "blobs" VALUES('346e3810dd8fea754aba2f87a3fc1eba',NULL,'{"$":"joined","v":[{"$":"blob","v":"31b2a5283ab7749af2ffcb3ee03ea3bc"},{"$":"blob","v":"6860e8cfce8ef1bbda435e416281599b"},{"$":"blob","v":"0eed7fbdc7eae02b6cca0cf98046216a"},{"$":"blob","v":"5590f1d66cc9d849f5b61548b154af55"}]}');
INSERT INTO "blobs" VALUES('d72418407722bd610a3360717cc8978a',NULL,'["line 16 of the diary of the diary of the diary of the diary ","line 17 of the diary of the diary of the diary of the diary ","line 18 of the diary of the diary of the diary of the diary ","line 19 of the diary of the diary of the diary of the diary "]');
INSERT INTO "blobs" VALUES('73588e01f4c20b1f56913fa7907839f7',NULL,'{"$":"dict","v":[[0,"line 0 of the diary of the diary of the diary of the diary "],[1,"line 1 of the diary of the diary of the diary of the diary "],[2,"line 2 of the diary of the diary of the diary of the diary "],[3,"line 3 of the diary of the diary of the diary of the diary "]]}');
INSERT INTO "blobs" VALUES('a7fce598ff752c419cbfa23b82468aad',NULL,'{"$":"dict","v":[[4,"line 4 of the diary of the diary of the diary of the diary "],[5,"line 5 of the diary of the diary of the diary of the diary "],[6,"line 6 of the diary of the diary of the diary of the diary "],[7,"line 7 of the diary of the diary of the diary of the diary "]]}');
INSERT INTO "blobs" VALUES('3a00075a6f99f839ecf689397e9ed9e6',NULL,'{"$":"dict","v":[[8,"line 8 of the diary of the diary of the diary of the diary "],[9,"line 9 of the diary of the diary of the diary of the diary "],[10,"line 10 of the diary of the diary of the diary of the diary "],[11,"line 11 of the diary of the diary of the diary of the diary "]]}');
INSERT INTO "blobs" VALUES('87be1b4ff0a99cee3fdf9d71a782d44e',NULL,'{"$":"dict","v":[[12,"line 12 of the diary of the diary of the diary of the diary "],[13,"line 13 of the diary of the diary of the diary of the diary "],[14,"line 14 of the diary of the diary of the diary of the diary "],[15,"line 15 of the diary of the diary of the diary of the diary "]]}');
INSERT INTO "blobs" VALUES('020d35550644b911ff466e18dab4fb71',NULL,'{"$":"joined","v":[{"$":"blob","v":"73588e01f4c20b1f56913fa7907839f7"},{"$":"blob","v":"a7fce598ff752c419cbfa23b82468aad"},{"$":"blob","v":"3a00075a6f99f839ecf689397e9ed9e6"},{"$":"blob","v":"87be1b4ff0a99cee3fdf9d71a782d44e"}]}');
INSERT INTO "blobs" VALUES('3dfb9681ad584307b15baee3e165737f',NULL,'{"$":"dict","v":[[16,"line 16 of the diary of the diary of the diary of the diary "],[17,"line 17 of the diary of the diary of the diary of the diary "],[18,"line 18 of the diary of the diary of the diary of the diary "],[19,"line 19 of the diary of the diary of the diary of the diary "]]}');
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
INSERT INTO "datasets" VALUES('tickets',1,'d885e80a0b0c358734b48cb62648b7f0',2,'t.csv',1.79821293161627459526e+09);
CREATE TABLE evaluations (
	id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	score DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "evaluations" VALUES('cf4f66bee88d4686','ac923bf502f62845e409ea05e614896d','router','{"data": "tickets@1[1:]", "scorer": "exact", "prompts": ["5d40475ec62eb304"], "practice": false}',1.79821293182842516893e+09,1.0);
INSERT INTO "evaluations" VALUES('ca916464d1561364','65d9ef50a91467114194fe0db218a833','router','{"data": "the given items", "scorer": "exact", "prompts": ["d6d0212d907b681b"]}',1.79821293186529254908e+09,NULL);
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
INSERT INTO "nodes" VALUES('ebd77b3dcf164ba1',0,NULL,'calc','agent','done',1.79821293105421257021e+09,1.79821293144938445084e+09,1,12,0,0,'"2 + 3?"','"5"','{"changes":[[11,"conversation","extend",{"$":"tuple","v":["calc"]},{"$":"messages","v":"2e41ec91e47dac8f1cb879db32b64206"},false]]}');
INSERT INTO "nodes" VALUES('ebd77b3dcf164ba1',1,0,'fake','llm','done',1.79821293105597639081e+09,1.79821293143837404246e+09,2,3,0,0,'{"$":"request","v":["9d83dfc0b6353f073dfa275e21b5d71b",{"$":"blob","v":"fb3057a78ad3c9671c324b431d0a7564"},null,{}]}','{"$":"reply","v":["",[["add",{"a":2,"b":3},""]],0,0]}',NULL);
INSERT INTO "nodes" VALUES('ebd77b3dcf164ba1',2,0,'add','tool','done',1.79821293144097876541e+09,1.79821293144149851796e+09,5,6,0,0,'{"a":2,"b":3}','5',NULL);
INSERT INTO "nodes" VALUES('ebd77b3dcf164ba1',3,0,'fake','llm','done',1.7982129314423716068e+09,1.7982129314487409592e+09,8,9,0,0,'{"$":"request","v":["a690b75ea8311592656195650a100d04",{"$":"blob","v":"fb3057a78ad3c9671c324b431d0a7564"},null,{}]}','{"$":"reply","v":["5",[],0,0]}',NULL);
INSERT INTO "nodes" VALUES('53f60bcb8bcc784b',0,NULL,'calc','agent','done',1.79821293146179389957e+09,1.79821293146722817422e+09,1,10,0,0,'"2 + 3?"','"7"','{"changes":[[9,"conversation","extend",{"$":"tuple","v":["calc"]},{"$":"messages","v":"c1697fad76b928326b8946a34dea0e7e"},false]]}');
INSERT INTO "nodes" VALUES('53f60bcb8bcc784b',1,0,'fake','llm','done',1.79821293146196746828e+09,1.7982129314621088505e+09,2,3,0,0,'{"$":"request","v":["9d83dfc0b6353f073dfa275e21b5d71b",{"$":"blob","v":"fb3057a78ad3c9671c324b431d0a7564"},null,{}]}','{"$":"reply","v":["",[["add",{"a":2,"b":3},""]],0,0]}','{"reused":true}');
INSERT INTO "nodes" VALUES('53f60bcb8bcc784b',2,0,'add','tool','done',1.79821293146213507649e+09,1.79821293146219491959e+09,4,5,0,0,'{"a":2,"b":3}','7','{"output_edited":true}');
INSERT INTO "nodes" VALUES('53f60bcb8bcc784b',3,0,'fake','llm','done',1.79821293146228671075e+09,1.79821293146601557735e+09,6,7,0,0,'{"$":"request","v":["bae9d48bae283332f22cba2a256ad2a8",{"$":"blob","v":"fb3057a78ad3c9671c324b431d0a7564"},null,{}]}','{"$":"reply","v":["7",[],0,0]}',NULL);
INSERT INTO "nodes" VALUES('3a5c972f275434bd',0,NULL,'router','agent','done',1.79821293154860591895e+09,1.79821293155082058911e+09,1,5,0,0,'"my loan"','"loans"',NULL);
INSERT INTO "nodes" VALUES('3a5c972f275434bd',1,0,'default','llm','done',1.79821293154874348643e+09,1.79821293154910683627e+09,2,3,9,1,'{"$":"request","v":["95c869b7d774bcc7bd03e32776ac571d",[],{"type":"object","properties":{"value":{"enum":["cards","loans"],"type":"string"}},"required":["value"],"additionalProperties":false},{}]}','{"$":"reply","v":["{\"value\": \"loans\"}",[],9,1]}',NULL);
INSERT INTO "nodes" VALUES('7b73dfdf6113bf25',0,NULL,'router','agent','done',1.79821293184213662147e+09,1.79821293184359240532e+09,1,5,0,0,'"my card"','"cards"',NULL);
INSERT INTO "nodes" VALUES('7b73dfdf6113bf25',1,0,'default','llm','done',1.79821293184225964546e+09,1.79821293184242558477e+09,2,3,9,1,'{"$":"request","v":["da079deed2eeff04563b7ed151179a23",[],{"type":"object","properties":{"value":{"enum":["cards","loans"],"type":"string"}},"required":["value"],"additionalProperties":false},{}]}','{"$":"reply","v":["{\"value\": \"cards\"}",[],9,1]}',NULL);
INSERT INTO "nodes" VALUES('a14e768a74c96989',0,NULL,'router','agent','done',1.79821293187098383906e+09,1.798212931875628233e+09,1,5,0,0,'"my card"','"cards"',NULL);
INSERT INTO "nodes" VALUES('a14e768a74c96989',1,0,'default','llm','done',1.798212931871399641e+09,1.79821293187169337275e+09,2,3,9,1,'{"$":"request","v":["c845b33b0fc3a94f107b63daa334c44e",[],{"type":"object","properties":{"value":{"enum":["cards","loans"],"type":"string"}},"required":["value"],"additionalProperties":false},{}]}','{"$":"reply","v":["{\"value\": \"cards\"}",[],9,1]}',NULL);
INSERT INTO "nodes" VALUES('7eacb2ef7f39ca47',0,NULL,'diary','flow','done',1.79854237315326309209e+09,1.79854237315572452549e+09,1,46,0,0,'[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20]','null','{"changes":[[2,"session","set",{"$":"tuple","v":["lines"]},[],false],[3,"session","set",{"$":"tuple","v":["by number"]},{},false],[4,"session","extend",{"$":"tuple","v":["lines"]},["line 0 of the diary of the diary of the diary of the diary "],false],[5,"session","set",{"$":"tuple","v":["by number",0]},"line 0 of the diary of the diary of the diary of the diary ",false],[6,"session","extend",{"$":"tuple","v":["lines"]},["line 1 of the diary of the diary of the diary of the diary "],false],[7,"session","set",{"$":"tuple","v":["by number",1]},"line 1 of the diary of the diary of the diary of the diary ",false],[8,"session","extend",{"$":"tuple","v":["lines"]},["line 2 of the diary of the diary of the diary of the diary "],false],[9,"session","set",{"$":"tuple","v":["by number",2]},"line 2 of the diary of the diary of the diary of the diary ",false],[10,"session","extend",{"$":"tuple","v":["lines"]},["line 3 of the diary of the diary of the diary of the diary "],false],[11,"session","set",{"$":"tuple","v":["by number",3]},"line 3 of the diary of the diary of the diary of the diary ",false],[12,"session","extend",{"$":"tuple","v":["lines"]},["line 4 of the diary of the diary of the diary of the diary "],false],[13,"session","set",{"$":"tuple","v":["by number",4]},"line 4 of the diary of the diary of the diary of the diary ",false],[14,"session","extend",{"$":"tuple","v":["lines"]},["line 5 of the diary of the diary of the diary of the diary "],false],[15,"session","set",{"$":"tuple","v":["by number",5]},"line 5 of the diary of the diary of the diary of the diary ",false],[16,"session","extend",{"$":"tuple","v":["lines"]},["line 6 of the diary of the diary of the diary of the diary "],false],[17,"session","set",{"$":"tuple","v":["by number",6]},"line 6 of the diary of the diary of the diary of the diary ",false],[18,"session","extend",{"$":"tuple","v":["lines"]},["line 7 of the diary of the diary of the diary of the diary "],false],[19,"session","set",{"$":"tuple","v":["by number",7]},"line 7 of the diary of the diary of the diary of the diary ",false],[20,"session","extend",{"$":"tuple","v":["lines"]},["line 8 of the diary of the diary of the diary of the diary "],false],[21,"session","set",{"$":"tuple","v":["by number",8]},"line 8 of the diary of the diary of the diary of the diary ",false],[22,"session","extend",{"$":"tuple","v":["lines"]},["line 9 of the diary of the diary of the diary of the diary "],false],[23,"session","set",{"$":"tuple","v":["by number",9]},"line 9 of the diary of the diary of the diary of the diary ",false],[24,"session","extend",{"$":"tuple","v":["lines"]},["line 10 of the diary of the diary of the diary of the diary "],false],[25,"session","set",{"$":"tuple","v":["by number",10]},"line 10 of the diary of the diary of the diary of the diary ",false],[26,"session","extend",{"$":"tuple","v":["lines"]},["line 11 of the diary of the diary of the diary of the diary "],false],[27,"session","set",{"$":"tuple","v":["by number",11]},"line 11 of the diary of the diary of the diary of the diary ",false],[28,"session","extend",{"$":"tuple","v":["lines"]},["line 12 of the diary of the diary of the diary of the diary "],false],[29,"session","set",{"$":"tuple","v":["by number",12]},"line 12 of the diary of the diary of the diary of the diary ",false],[30,"session","extend",{"$":"tuple","v":["lines"]},["line 13 of the diary of the diary of the diary of the diary "],false],[31,"session","set",{"$":"tuple","v":["by number",13]},"line 13 of the diary of the diary of the diary of the diary ",false],[32,"session","extend",{"$":"tuple","v":["lines"]},["line 14 of the diary of the diary of the diary of the diary "],false],[33,"session","set",{"$":"tuple","v":["by number",14]},"line 14 of the diary of the diary of the diary of the diary ",false],[34,"session","extend",{"$":"tuple","v":["lines"]},["line 15 of the diary of the diary of the diary of the diary "],false],[35,"session","set",{"$":"tuple","v":["by number",15]},"line 15 of the diary of the diary of the diary of the diary ",false],[36,"session","extend",{"$":"tuple","v":["lines"]},["line 16 of the diary of the diary of the diary of the diary "],false],[37,"session","set",{"$":"tuple","v":["by number",16]},"line 16 of the diary of the diary of the diary of the diary ",false],[38,"session","extend",{"$":"tuple","v":["lines"]},["line 17 of the diary of the diary of the diary of the diary "],false],[39,"session","set",{"$":"tuple","v":["by number",17]},"line 17 of the diary of the diary of the diary of the diary ",false],[40,"session","extend",{"$":"tuple","v":["lines"]},["line 18 of the diary of the diary of the diary of the diary "],false],[41,"session","set",{"$":"tuple","v":["by number",18]},"line 18 of the diary of the diary of the diary of the diary ",false],[42,"session","extend",{"$":"tuple","v":["lines"]},["line 19 of the diary of the diary of the diary of the diary "],false],[43,"session","set",{"$":"tuple","v":["by number",19]},"line 19 of the diary of the diary of the diary of the diary ",false],[44,"session","extend",{"$":"tuple","v":["lines"]},["line 20 of the diary of the diary of the diary of the diary "],false],[45,"session","set",{"$":"tuple","v":["by number",20]},"line 20 of the diary of the diary of the diary of the diary ",false]]}');
INSERT INTO "nodes" VALUES('6bb106ba58297735',0,NULL,'diary','flow','done',1.79854237316758346553e+09,1.79854237316780400275e+09,1,4,0,0,'[21]','null','{"changes":[[2,"session","extend",{"$":"tuple","v":["lines"]},["line 21 of the diary of the diary of the diary of the diary "],false],[3,"session","set",{"$":"tuple","v":["by number",21]},"line 21 of the diary of the diary of the diary of the diary ",false]]}');
CREATE TABLE oxybank_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT oxybank_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "oxybank_version" VALUES('0003');
CREATE TABLE preferences (
	id TEXT NOT NULL, 
	better TEXT NOT NULL, 
	worse TEXT NOT NULL, 
	author TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "preferences" VALUES('aa8244088995075b','ebd77b3dcf164ba1','53f60bcb8bcc784b','fixture',1.79821293152781295772e+09);
CREATE TABLE promotions (
	id TEXT NOT NULL, 
	prompt TEXT NOT NULL, 
	over TEXT NOT NULL, 
	author TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	withdrawn DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "promotions" VALUES('8e44092f0334d1e5','d6d0212d907b681b','5d40475ec62eb304','fixture',1.79821293185725688936e+09,NULL);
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
INSERT INTO "prompts" VALUES('fd19cd4d5bd17afa','calc','prompt','Do sums.',1,NULL,'its definition',1.79821293145964646335e+09);
INSERT INTO "prompts" VALUES('d6d0212d907b681b','router','prompt','loan means loans',1,NULL,'its definition',1.79821293155182600027e+09);
INSERT INTO "prompts" VALUES('5d40475ec62eb304','router','prompt','Route it.',2,'d6d0212d907b681b','its definition',1.79821293184608650209e+09);
CREATE TABLE replies (
	"key" TEXT NOT NULL, 
	reply TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "replies" VALUES('b85c9b6d1334e7cc5f922c8ec2427927','{"$":"reply","v":["",[["add",{"a":2,"b":3},""]],0,0]}',1.798212931419917345e+09);
INSERT INTO "replies" VALUES('1d4e445de919078e3f866c76ea41502e','{"$":"reply","v":["5",[],0,0]}',1.79821293144844055172e+09);
INSERT INTO "replies" VALUES('a61584dde65e412c58b9c24cc1f1f259','{"$":"reply","v":["7",[],0,0]}',1.79821293146568703656e+09);
CREATE TABLE results (
	evaluation TEXT NOT NULL, 
	item INTEGER NOT NULL, 
	repeat INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (evaluation, item, repeat)
);
INSERT INTO "results" VALUES('ca916464d1561364',0,0,'e905e02d93a9548166a9002dd5b52266 {"item":0,"repeat":0,"output":"cards","error":null,"score":1.0,"reason":"","run_id":"a14e768a74c96989","seconds":0.0046443939208984375,"tokens":10,"cost":null,"calls":2,"practice":false}');
CREATE TABLE reviews (
	id TEXT NOT NULL, 
	sample TEXT NOT NULL, 
	status TEXT, 
	undoes TEXT, 
	author TEXT NOT NULL, 
	created DOUBLE NOT NULL, seen TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "reviews" VALUES('c7cc44ce21518522','f0d9c42e4fd87b62ca4e081c9371336c','rejected',NULL,'fixture',1.79821293159054684633e+09,'fa77867a2e8083de');
INSERT INTO "reviews" VALUES('bfdc2a155db3deef','f0d9c42e4fd87b62ca4e081c9371336c',NULL,'c7cc44ce21518522','fixture',1.798212931599470377e+09,NULL);
INSERT INTO "reviews" VALUES('01e332c4aff8d947','f0d9c42e4fd87b62ca4e081c9371336c','approved',NULL,'fixture',1.79821293160233592984e+09,'fa77867a2e8083de');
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
INSERT INTO "rewards" VALUES('3a5c972f275434bd',0,'lambda','router',0.5,'',1798212931.56147);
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
INSERT INTO "run_prompts" VALUES('3a5c972f275434bd','d6d0212d907b681b');
INSERT INTO "run_prompts" VALUES('53f60bcb8bcc784b','fd19cd4d5bd17afa');
INSERT INTO "run_prompts" VALUES('7b73dfdf6113bf25','5d40475ec62eb304');
INSERT INTO "run_prompts" VALUES('a14e768a74c96989','d6d0212d907b681b');
INSERT INTO "run_prompts" VALUES('ebd77b3dcf164ba1','fd19cd4d5bd17afa');
INSERT INTO sqlite_master(type,name,tbl_name,rootpage,sql)VALUES('table','run_words','run_words',0,'CREATE VIRTUAL TABLE run_words USING fts5(words, tokenize=ascii, detail=none, columnsize=0)');
CREATE TABLE 'run_words_config'(k PRIMARY KEY, v) WITHOUT ROWID;
INSERT INTO "run_words_config" VALUES('version',4);
CREATE TABLE 'run_words_content'(id INTEGER PRIMARY KEY, c0);
INSERT INTO "run_words_content" VALUES(811880165548413156,'calc 2 3 5 fak add');
INSERT INTO "run_words_content" VALUES(811880167266379657,'calc 2 3 7 fak add');
INSERT INTO "run_words_content" VALUES(811880167590182633,'router my loan default valu');
INSERT INTO "run_words_content" VALUES(811880168821174666,'router my card default valu');
INSERT INTO "run_words_content" VALUES(811880168942536578,'router my card default valu');
INSERT INTO "run_words_content" VALUES(813229560428952407,'diary 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20');
INSERT INTO "run_words_content" VALUES(813229560492351552,'diary 21');
CREATE TABLE 'run_words_data'(id INTEGER PRIMARY KEY, block BLOB);
INSERT INTO "run_words_data" VALUES(1,X'0733');
INSERT INTO "run_words_data" VALUES(10,X'00000000010C0C000C0101010201010301010401010501010601010701010801010901010A01010B01010C0101');
INSERT INTO "run_words_data" VALUES(137438953473,X'0000003902303285D18C8BAC8EE5D0E401013385D18C8BAC8EE5D0E4010463616C6385D18C8BAC8EE5D0E4010366616B85D18C8BAC8EE5D0E4040C0C0F');
INSERT INTO "run_words_data" VALUES(274877906945,X'0000005B02303285D18C8BAC8EE5D0E4000001013385D18C8BAC8EE5D0E4000001013585D18C8BAC8EE5D0E4010361646485D18C8BAC8EE5D0E4010463616C6385D18C8BAC8EE5D0E40000010366616B85D18C8BAC8EE5D0E40000040E0E0C0E11');
INSERT INTO "run_words_data" VALUES(412316860417,X'0000005302303285D18C8BAFA8B1E78901013385D18C8BAFA8B1E78901013785D18C8BAFA8B1E789010361646485D18C8BAFA8B1E789010463616C6385D18C8BAFA8B1E789010366616B85D18C8BAFA8B1E789040C0C0C0E0F');
INSERT INTO "run_words_data" VALUES(549755813889,X'0000005F02303285D18C8BAFA8B1E789000001013385D18C8BAFA8B1E789000001013785D18C8BAFA8B1E7890000010361646485D18C8BAFA8B1E7890000010463616C6385D18C8BAFA8B1E7890000010366616B85D18C8BAFA8B1E7890000040E0E0E1011');
INSERT INTO "run_words_data" VALUES(687194767361,X'00000052083064656661756C7485D18C8BAFF5CBBEE901046C6F616E85D18C8BAFF5CBBEE901026D7985D18C8BAFF5CBBEE90106726F7574657285D18C8BAFF5CBBEE9010476616C7585D18C8BAFF5CBBEE904120F0D11');
INSERT INTO "run_words_data" VALUES(824633720833,X'0000005C083064656661756C7485D18C8BAFF5CBBEE9000001046C6F616E85D18C8BAFF5CBBEE9000001026D7985D18C8BAFF5CBBEE900000106726F7574657285D18C8BAFF5CBBEE90000010476616C7585D18C8BAFF5CBBEE900000414110F13');
INSERT INTO "run_words_data" VALUES(962072674305,X'0000005205306361726485D18C8BB29B8AB18A010764656661756C7485D18C8BB29B8AB18A01026D7985D18C8BB29B8AB18A0106726F7574657285D18C8BB29B8AB18A010476616C7585D18C8BB29B8AB18A040F120D11');
INSERT INTO "run_words_data" VALUES(1099511627777,X'0000005C05306361726485D18C8BB29B8AB18A0000010764656661756C7485D18C8BB29B8AB18A000001026D7985D18C8BB29B8AB18A00000106726F7574657285D18C8BB29B8AB18A0000010476616C7585D18C8BB29B8AB18A00000411140F13');
INSERT INTO "run_words_data" VALUES(1236950581249,X'0000005205306361726485D18C8BB2B8828782010764656661756C7485D18C8BB2B882878201026D7985D18C8BB2B88287820106726F7574657285D18C8BB2B8828782010476616C7585D18C8BB2B8828782040F120D11');
INSERT INTO "run_words_data" VALUES(1374389534721,X'0000005C05306361726485D18C8BB2B88287820000010764656661756C7485D18C8BB2B8828782000001026D7985D18C8BB2B882878200000106726F7574657285D18C8BB2B88287820000010476616C7585D18C8BB2B882878200000411140F13');
INSERT INTO "run_words_data" VALUES(1511828488193,X'0000011002303085D2A5BFCFF8EDFB5701013185D2A5BFCFF8EDFB5702013085D2A5BFCFF8EDFB5702013185D2A5BFCFF8EDFB5702013285D2A5BFCFF8EDFB5702013385D2A5BFCFF8EDFB5702013485D2A5BFCFF8EDFB5702013585D2A5BFCFF8EDFB5702013685D2A5BFCFF8EDFB5702013785D2A5BFCFF8EDFB5702013885D2A5BFCFF8EDFB5702013985D2A5BFCFF8EDFB5701013285D2A5BFCFF8EDFB5702013085D2A5BFCFF8EDFB5701013385D2A5BFCFF8EDFB5701013485D2A5BFCFF8EDFB5701013585D2A5BFCFF8EDFB5701013685D2A5BFCFF8EDFB5701013785D2A5BFCFF8EDFB5701013885D2A5BFCFF8EDFB5701013985D2A5BFCFF8EDFB570105646961727985D2A5BFCFF8EDFB57040C0C0C0C0C0C0C0C0C0C0C0C0C0C0C0C0C0C0C0C0C');
INSERT INTO "run_words_data" VALUES(1649267441665,X'000000210330323185D2A5BFD087FCE0400105646961727985D2A5BFD087FCE040040D');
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
INSERT INTO "run_words_idx" VALUES(11,X'',2);
INSERT INTO "run_words_idx" VALUES(12,X'',2);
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
INSERT INTO "runs" VALUES('ebd77b3dcf164ba1','calc','done','s',1.79821293104209327697e+09,1.79821293144940423961e+09,'{"input":"2 + 3?","output":"5","calls":4,"tokens":0,"practice":false,"fork":""}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}}}','ebd77b3dcf164ba1',NULL,NULL,'fixture',1,1798212931.44961,811880165548413156,0,2247,0,0,1.0);
INSERT INTO "runs" VALUES('53f60bcb8bcc784b','calc','done','s',1.79821293146151757243e+09,1.79821293146725201604e+09,'{"input":"2 + 3?","output":"7","calls":4,"tokens":0,"practice":false,"fork":"add: output 7"}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}}}','ebd77b3dcf164ba1','ebd77b3dcf164ba1','ebd77b3dcf164ba1-2','fixture',1,1.79821293146747803685e+09,811880167266379657,0,2133,0,1,NULL);
INSERT INTO "runs" VALUES('3a5c972f275434bd','router','done',NULL,1.7982129315405712128e+09,1.79821293155083823198e+09,'{"input":"my loan","output":"loans","calls":2,"tokens":10,"practice":false,"fork":""}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}}}','3a5c972f275434bd',NULL,NULL,'fixture',1,1.79821293155098032951e+09,811880167590182633,10,548,0,0,0.5);
INSERT INTO "runs" VALUES('7b73dfdf6113bf25','router','done',NULL,1.79821293184110665317e+09,1798212931.8436,'{"input":"my card","output":"cards","calls":2,"tokens":10,"practice":false,"fork":""}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}}}','7b73dfdf6113bf25',NULL,NULL,'fixture',1,1.79821293184369587897e+09,811880168821174666,10,541,0,0,NULL);
INSERT INTO "runs" VALUES('a14e768a74c96989','router','done',NULL,1.79821293187073588367e+09,1.79821293187563633914e+09,'{"input":"my card","output":"cards","calls":2,"tokens":10,"practice":false,"fork":""}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}}}','a14e768a74c96989',NULL,NULL,'fixture',1,1.79821293188118672373e+09,811880168942536578,10,548,0,0,NULL);
INSERT INTO "runs" VALUES('7eacb2ef7f39ca47','diary','done','diary',1.79854237315159940719e+09,1.79854237315573263164e+09,'{"input":"[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]","output":"null","calls":1,"tokens":0,"practice":false,"fork":""}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}}}','7eacb2ef7f39ca47',NULL,NULL,'fixture',13865,1.79854237316017889977e+09,813229560428952407,0,5449,0,0,NULL);
INSERT INTO "runs" VALUES('6bb106ba58297735','diary','done','diary',1.79854237316707777976e+09,1.79854237316781306269e+09,'{"input":"[21]","output":"null","calls":1,"tokens":0,"practice":false,"fork":""}','{"app":{"seen":{"ids":{"$":"tuple","v":[1,2]}}},"session":{"lines":{"$":"joined","v":[{"$":"blob","v":"346e3810dd8fea754aba2f87a3fc1eba"},{"$":"joined","v":[{"$":"blob","v":"d72418407722bd610a3360717cc8978a"},["line 20 of the diary of the diary of the diary of the diary "]]}]},"by number":{"$":"joined","v":[{"$":"blob","v":"020d35550644b911ff466e18dab4fb71"},{"$":"joined","v":[{"$":"blob","v":"3dfb9681ad584307b15baee3e165737f"},{"$":"dict","v":[[20,"line 20 of the diary of the diary of the diary of the diary "]]}]}]}}}','6bb106ba58297735',NULL,NULL,'fixture',13865,1.79854237316842985152e+09,813229560492351552,0,4740,0,0,0.25);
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
INSERT INTO "samples" VALUES('57f56cbcae14a83091989103e1c6021e','ebd77b3dcf164ba1',0,NULL,'calc','agent','quality','["2 + 3?","5",null,true]',0,1.79821293148911404615e+09,NULL,NULL,NULL,'approved','{"score":1.0,"correction":"five","fields":{},"author":"fixture","model_labelled":false,"version":"a9905d526d4dcfef","conflict":false}',1.0,1.7982129315033206939e+09);
INSERT INTO "samples" VALUES('f0d9c42e4fd87b62ca4e081c9371336c','3a5c972f275434bd',0,NULL,'router','agent','triage','["my loan","loans",null,true]',0,1.79821293155220866205e+09,NULL,NULL,NULL,'approved','{"label":"loans","fields":{"team":"loans"},"author":"fixture","model_labelled":false,"version":"fa77867a2e8083de","conflict":false}',0.5,1.79821293160233592984e+09);
INSERT INTO "samples" VALUES('27f22c0b9b2b055a6347efab43103b3f','6bb106ba58297735',0,NULL,'diary','flow','quality','[[21],null,null,true]',0,1.79854317200233054154e+09,NULL,NULL,NULL,'annotated','{"score":0.25,"correction":"two","fields":{"rating":2,"correction":"two"},"author":"second","model_labelled":false,"version":"11a9c534b19cb8f5 dd9afd4ee29a20f7","conflict":true}',0.25,1798543172.02539);
CREATE TABLE scopes (
	owner TEXT NOT NULL, 
	session TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	updated DOUBLE NOT NULL, 
	PRIMARY KEY (owner, session, scope, name)
);
INSERT INTO "scopes" VALUES('fixture','','app','524943eb094d273c0d571bc566802d8c','["seen",{"ids":{"$":"tuple","v":[1,2]}}]',1.79821293145029163359e+09);
INSERT INTO "scopes" VALUES('fixture','bbf7769fea5c8d41a9068bd6edbb2c13','conversation','785e9bbd2887de1f4bcf7f78cb014015','["calc",{"$":"messages","v":"2e41ec91e47dac8f1cb879db32b64206"}]',1.7982129314579837322e+09);
INSERT INTO "scopes" VALUES('fixture','b7f13bd8b3b4d4f6217ab2f17c39e84e','session','aadd84e30555f7846b534f3038b8b485','["lines",{"$":"joined","v":[{"$":"blob","v":"346e3810dd8fea754aba2f87a3fc1eba"},{"$":"joined","v":[{"$":"blob","v":"d72418407722bd610a3360717cc8978a"},["line 20 of the diary of the diary of the diary of the diary ","line 21 of the diary of the diary of the diary of the diary "]]}]}]',1.79854237316881537429e+09);
INSERT INTO "scopes" VALUES('fixture','b7f13bd8b3b4d4f6217ab2f17c39e84e','session','2a549805dabc177b26fff52d54a68e39','["by number",{"$":"joined","v":[{"$":"blob","v":"020d35550644b911ff466e18dab4fb71"},{"$":"joined","v":[{"$":"blob","v":"3dfb9681ad584307b15baee3e165737f"},{"$":"dict","v":[[20,"line 20 of the diary of the diary of the diary of the diary "],[21,"line 21 of the diary of the diary of the diary of the diary "]]}]}]}]',1.79854237317231416704e+09);
CREATE TABLE sightings (
	run_id TEXT NOT NULL, 
	node INTEGER NOT NULL, 
	sample TEXT NOT NULL, 
	PRIMARY KEY (run_id, node, sample)
);
INSERT INTO "sightings" VALUES('ebd77b3dcf164ba1',0,'57f56cbcae14a83091989103e1c6021e');
INSERT INTO "sightings" VALUES('3a5c972f275434bd',0,'f0d9c42e4fd87b62ca4e081c9371336c');
INSERT INTO "sightings" VALUES('6bb106ba58297735',0,'27f22c0b9b2b055a6347efab43103b3f');
CREATE TABLE tags (
	run_id TEXT NOT NULL, 
	tag TEXT NOT NULL, 
	PRIMARY KEY (run_id, tag)
);
INSERT INTO "tags" VALUES('ebd77b3dcf164ba1','kept');
INSERT INTO "tags" VALUES('7b73dfdf6113bf25','evaluation');
INSERT INTO "tags" VALUES('a14e768a74c96989','evaluation');
CREATE TABLE templates (
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "templates" VALUES('triage','{"name": "triage", "fields": [{"name": "team", "kind": "label", "question": "Team", "required": true, "choices": ["cards", "loans"]}, {"name": "note", "kind": "text", "question": "Note", "required": false, "choices": []}], "review": true, "instructions": ""}');
CREATE TABLE uses (
	holder TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	PRIMARY KEY (holder, digest)
)
 WITHOUT ROWID

;
INSERT INTO "uses" VALUES('6bb106ba58297735','020d35550644b911ff466e18dab4fb71');
INSERT INTO "uses" VALUES('scope:f1c0fa2ccbe9c27d3ada80fd83387299','020d35550644b911ff466e18dab4fb71');
INSERT INTO "uses" VALUES('346e3810dd8fea754aba2f87a3fc1eba','0eed7fbdc7eae02b6cca0cf98046216a');
INSERT INTO "uses" VALUES('ebd77b3dcf164ba1','2e41ec91e47dac8f1cb879db32b64206');
INSERT INTO "uses" VALUES('scope:23bbd66eecea0446379b5005cf312481','2e41ec91e47dac8f1cb879db32b64206');
INSERT INTO "uses" VALUES('346e3810dd8fea754aba2f87a3fc1eba','31b2a5283ab7749af2ffcb3ee03ea3bc');
INSERT INTO "uses" VALUES('6bb106ba58297735','346e3810dd8fea754aba2f87a3fc1eba');
INSERT INTO "uses" VALUES('scope:93c337ce15be8893f0a8d1720381f137','346e3810dd8fea754aba2f87a3fc1eba');
INSERT INTO "uses" VALUES('020d35550644b911ff466e18dab4fb71','3a00075a6f99f839ecf689397e9ed9e6');
INSERT INTO "uses" VALUES('6bb106ba58297735','3dfb9681ad584307b15baee3e165737f');
INSERT INTO "uses" VALUES('scope:f1c0fa2ccbe9c27d3ada80fd83387299','3dfb9681ad584307b15baee3e165737f');
INSERT INTO "uses" VALUES('346e3810dd8fea754aba2f87a3fc1eba','5590f1d66cc9d849f5b61548b154af55');
INSERT INTO "uses" VALUES('346e3810dd8fea754aba2f87a3fc1eba','6860e8cfce8ef1bbda435e416281599b');
INSERT INTO "uses" VALUES('020d35550644b911ff466e18dab4fb71','73588e01f4c20b1f56913fa7907839f7');
INSERT INTO "uses" VALUES('020d35550644b911ff466e18dab4fb71','87be1b4ff0a99cee3fdf9d71a782d44e');
INSERT INTO "uses" VALUES('3a5c972f275434bd','95c869b7d774bcc7bd03e32776ac571d');
INSERT INTO "uses" VALUES('53f60bcb8bcc784b','9d83dfc0b6353f073dfa275e21b5d71b');
INSERT INTO "uses" VALUES('ebd77b3dcf164ba1','9d83dfc0b6353f073dfa275e21b5d71b');
INSERT INTO "uses" VALUES('ebd77b3dcf164ba1','a690b75ea8311592656195650a100d04');
INSERT INTO "uses" VALUES('020d35550644b911ff466e18dab4fb71','a7fce598ff752c419cbfa23b82468aad');
INSERT INTO "uses" VALUES('53f60bcb8bcc784b','bae9d48bae283332f22cba2a256ad2a8');
INSERT INTO "uses" VALUES('53f60bcb8bcc784b','c1697fad76b928326b8946a34dea0e7e');
INSERT INTO "uses" VALUES('a14e768a74c96989','c845b33b0fc3a94f107b63daa334c44e');
INSERT INTO "uses" VALUES('6bb106ba58297735','d72418407722bd610a3360717cc8978a');
INSERT INTO "uses" VALUES('scope:93c337ce15be8893f0a8d1720381f137','d72418407722bd610a3360717cc8978a');
INSERT INTO "uses" VALUES('7b73dfdf6113bf25','da079deed2eeff04563b7ed151179a23');
INSERT INTO "uses" VALUES('53f60bcb8bcc784b','fb3057a78ad3c9671c324b431d0a7564');
INSERT INTO "uses" VALUES('ebd77b3dcf164ba1','fb3057a78ad3c9671c324b431d0a7564');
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
CREATE INDEX ix_runs_session ON runs (session);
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
CREATE INDEX ix_uses_digest ON uses (digest);
CREATE INDEX ix_blobs_previous ON blobs (previous);
CREATE INDEX ix_samples_against ON samples (against);
PRAGMA writable_schema=OFF;
COMMIT;
