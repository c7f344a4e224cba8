-- A forum, as tests/programs/sql_load.c reads it. No request lets a table grow without bound.
CREATE TABLE members(id INTEGER PRIMARY KEY, handle TEXT NOT NULL, karma INTEGER DEFAULT 0);
CREATE TABLE posts(id INTEGER PRIMARY KEY, author INTEGER, topic INTEGER, body TEXT, at INTEGER);
CREATE TABLE follows(reader INTEGER, writer INTEGER, UNIQUE (reader, writer));
CREATE TABLE sessions(token TEXT PRIMARY KEY, member INTEGER, visits INTEGER);
CREATE INDEX posts_by_author ON posts(author, at);
CREATE INDEX posts_by_topic ON posts(topic);
CREATE VIEW signed AS SELECT posts.*, handle FROM posts JOIN members ON members.id = author;
WITH RECURSIVE up(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM up LIMIT 2000)
INSERT INTO members(id, handle) SELECT n, 'member' || (n * 613 % 2003) FROM up;
INSERT INTO posts SELECT id, id * 17 % 2000 + 1, id % 400, 'hello from ' || handle, id FROM members;
INSERT INTO follows SELECT a.id, (a.id * 7 + b.id * 311) % 2000 + 1
FROM members a, members b WHERE b.id <= 4;
INSERT INTO sessions SELECT 'token-' || id, id, 0 FROM members;

INSERT INTO sessions VALUES ('token-$a', $b, 1)
ON CONFLICT (token) DO UPDATE SET visits = visits + 1, member = excluded.member;

SELECT handle, karma, visits FROM sessions, members WHERE token = 'token-$a' AND id = member;

SELECT handle, body FROM signed WHERE author IN (SELECT writer FROM follows WHERE reader = $a)
ORDER BY at DESC, id LIMIT 10;

SAVEPOINT posting;
REPLACE INTO posts VALUES ($a, $b, $c % 400, 'a reply to post $d', $d);
UPDATE members SET karma = CASE WHEN karma < 100 THEN karma + 1 ELSE 0 END WHERE id = $b;
RELEASE posting;

SELECT topic, count(*), min(at), group_concat(upper(handle)) FROM signed
WHERE topic = $a % 400 OR topic = $b % 400 GROUP BY topic HAVING count(*) > 1;

SELECT DISTINCT b.writer FROM follows a JOIN follows b ON b.reader = a.writer
WHERE a.reader = $a AND b.writer <> $a ORDER BY 1 LIMIT 8;

SELECT id, length(body), coalesce((SELECT karma FROM members WHERE id = author), 0)
FROM posts WHERE id >= $a LIMIT 5;
