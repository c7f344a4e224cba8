-- A shop: many small transactions, each parsed anew, and then the day's reports.
PRAGMA foreign_keys = ON;
CREATE TABLE numbers(n INTEGER PRIMARY KEY);
WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 6000)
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

INSERT INTO customers SELECT n, 'customer ' || hex(n * 7919), 'city ' || (n % 97), 0 FROM numbers;
INSERT INTO products SELECT n, printf('product %05d', n * 31 % 9973), n % 400 / 4.0, 1000
FROM numbers WHERE n <= 2000;

SELECT printf('
	SAVEPOINT sale;
	INSERT INTO orders VALUES (%d, %d, date(''2024-01-01'', ''+%d days''), ''open'');
	INSERT INTO items SELECT %d, id, 1 + id %% 5 FROM products WHERE id BETWEEN %d AND %d + 3;
	UPDATE customers SET balance = balance + (
		SELECT sum(quantity * price) FROM items JOIN products ON product = products.id
		WHERE purchase = %d) WHERE id = %d;
	RELEASE sale;
	SELECT name, day, state FROM customers c LEFT JOIN orders o ON o.customer = c.id
	WHERE c.id = %d ORDER BY day DESC LIMIT 5;
	UPDATE orders SET state = ''sent'' WHERE id = %d AND state IN (''open'', ''held'');',
	n, n * 37 % 1500 + 1, n % 365, n, n * 53 % 1990 + 1, n * 53 % 1990 + 1, n,
	n * 37 % 1500 + 1, n * 11 % 1500 + 1, n / 2) AS execute
FROM numbers;

SELECT city, count(*), round(avg(balance), 2), max(name) FROM customers GROUP BY city ORDER BY 3;
SELECT substr(day, 1, 7) AS month, sum(quantity * price), count(DISTINCT customer)
FROM orders JOIN items ON purchase = orders.id JOIN products ON product = products.id
GROUP BY month;
SELECT title FROM products WHERE title LIKE '%12%' AND stock < 990 ORDER BY price, title;
CREATE INDEX items_by_product ON items(product);
DELETE FROM orders WHERE state = 'sent' AND id % 3 = 0;
SELECT count(*) FROM customers WHERE NOT EXISTS (SELECT 1 FROM orders WHERE customer = customers.id);
