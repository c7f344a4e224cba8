-- A graph of web pages: loaded in bulk, then walked, ranked and looked up.
CREATE TABLE pages(url TEXT PRIMARY KEY, number INTEGER UNIQUE, site TEXT, size INTEGER);
CREATE TABLE links(source INTEGER, target INTEGER, label TEXT);
CREATE VIEW popular AS SELECT target, count(*) AS votes FROM links GROUP BY target HAVING votes > 2;

WITH RECURSIVE up(n) AS (VALUES (0) UNION ALL SELECT n + 1 FROM up WHERE n < 4999)
INSERT INTO pages
SELECT 'site' || (n % 61) || '/page/' || (n * n % 10007) || '-' || n, n, 'site' || (n % 61),
	n * 7717 % 50000 FROM up;
INSERT INTO links
SELECT a.number, (a.number * a.number + b.number * 131) % 5000, upper(substr(a.url, -4))
FROM pages a, pages b WHERE b.number < 5;
CREATE INDEX links_out ON links(source, target);
CREATE INDEX links_in ON links(target);
ANALYZE;

WITH RECURSIVE reached(page, depth) AS (
	VALUES (1, 0) UNION SELECT target, depth + 1 FROM reached JOIN links ON source = page
	WHERE depth < 6)
SELECT depth, count(*) FROM reached GROUP BY depth;
SELECT url, rank() OVER (PARTITION BY site ORDER BY votes DESC, url)
FROM pages JOIN popular ON target = number;
SELECT source FROM links WHERE target % 7 = 0 EXCEPT SELECT number FROM pages WHERE size > 25000;

SELECT 'SELECT p.url, CASE WHEN p.size > 30000 THEN ''large'' ELSE ''small'' END, group_concat(l.label)
	FROM links l JOIN pages p ON p.number = l.target
	WHERE l.source IN (' || number || ', ' || (size % 5000) || ') GROUP BY p.url;
	SELECT length(url), coalesce((SELECT min(source) FROM links WHERE target = number), -1)
	FROM pages WHERE url >= ' || quote(url) || ' ORDER BY url LIMIT 3;' AS execute
FROM pages;
