-- A shop, as tests/programs/sql_load.c reads it. No request lets a table grow without bound.
PRAGMA foreign_keys = ON;
CREATE TABLE numbers(n INTEGER PRIMARY KEY);
WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 2000)
INSERT INTO numbers SELECT n FROM up;
CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT UNIQUE, city TEXT, balance INTEGER);
CREATE TABLE products(id INTEGER PRIMARY KEY, title TEXT, price REAL, stock INTEGER);
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customers,
	day TEXT, state TEXT);
CREATE TABLE items(
	purchase INTEGER REFERENCES orders ON DELETE CASCADE, product INTEGER REFERENCES products,
	quantity INTEGER CHECK (quantity > 0), PRIMARY KEY (purchase, product)) WITHOUT ROWID;
CREATE INDEX orders_by_customer ON orders(customer, day);
CREATE INDEX customers_by_city ON customers(city);
CREATE TRIGGER take_stock AFTER INSERT ON items BEGIN
	UPDATE products SET stock = stock - new.quantity WHERE id = new.product;
END;
INSERT INTO customers SELECT n, 'customer ' || hex(n * 7919), 'city ' || (n % 197), 0 FROM numbers;
INSERT INTO products SELECT n, printf('product %05d', n * 31 % 9973), n % 400 / 4.0, 1000
FROM numbers;
INSERT INTO orders SELECT n, n * 37 % 2000 + 1, '2024-01-01', 'open' FROM numbers;
INSERT INTO items SELECT n, n * 53 % 2000 + 1, 1 FROM numbers;

BEGIN;
DELETE FROM orders WHERE id = $a;
INSERT INTO orders VALUES ($a, $b, date('2024-01-01', '+$c days'), 'open');
INSERT INTO items SELECT $a, id, 1 + id % 5 FROM products WHERE id BETWEEN $d AND $d + 3;
UPDATE customers SET balance = balance + (
	SELECT sum(quantity * price) FROM items JOIN products ON product = products.id
	WHERE purchase = $a) WHERE id = $b;
COMMIT;

SELECT name, day, state FROM customers c LEFT JOIN orders o ON o.customer = c.id
WHERE c.id = $a ORDER BY day DESC LIMIT 5;

UPDATE orders SET state = 'sent' WHERE id = $a AND state IN ('open', 'held');

SELECT title, price, stock FROM products WHERE id IN ($a, $b, $c, $d) ORDER BY price, title;

SELECT count(*), round(avg(balance), 2), max(name) FROM customers
WHERE city = 'city ' || ($a % 197);

SELECT substr(day, 1, 7) AS month, sum(quantity * price), count(DISTINCT customer)
FROM orders JOIN items ON purchase = orders.id JOIN products ON product = products.id
WHERE orders.id BETWEEN $a AND $a + 4 GROUP BY month;

SELECT title FROM products WHERE id BETWEEN $a AND $a + 30 AND title LIKE '%12%'
AND NOT EXISTS (SELECT 1 FROM items WHERE purchase = $b AND product = products.id);
