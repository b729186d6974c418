-- One query to a line. Each must stay on Sail. After `ordered:` the order of the rows counts too.
-- Literals
select 1, -1, - 1 as m, 2147483648, -2147483648, 9223372036854775808, 1L as l, 1S as s, 1Y as y, 007 as z
select 1.50, 0.05, .5 as h, 5. as w, -0.0 as z, 00.10 as t, 1BD as b, 0.0000001 as f, 1e3 as e, 1.5E-2 as g, 2D as d
select 'a', "b", '', r'\d' as r, 'a\'b\\c\n\t\u00e9\%\_\q\Z\b' as e, 'é😀' as u, '$' as d, '{}' as b, '?:a' as p
select true, false, null, date '2024-02-29', timestamp '2024-02-29 01:02:03.5' as t, TIMESTAMP '2024-02-29T01:02:03+02:00' as z, timestamp_ntz '2024-02-29' as n
select id /* , k */ from a -- where false
-- Precedence
select id, 1 + k * 2 - n % 3 as x, - k * - 2 as y, k - 1 - n as z, 12 div 2 * 3 as q, 8 / 2 / 2 as r, (k + 1) * 2 from a
select id, k + 1 || s as x, s || k * 2 as y, k = 1 is null as z, k + 1 between 2 and n * 2 as b, not k = 1 and n > 0 or s = 'a' as c from a
select id, not not k > 1 as x, k > 1 or n > 1 and s = 'a' as y, not k in (1, 2) as z, k not between 1 and 2 as b, s not like 'a%' as l, s not rlike 'a' as r, s not ilike 'b' as i from a
select id, k == 1, k != 1, k is distinct from n as x, f is not distinct from 0 as y, k::string as t, m::int + 1 as u, cast(k as long) as v, cast(m as integer) as w, cast(m as numeric(6, 1)) as z from a
-- Forms of calls
select id, case k when 1 then 'one' when 2 then 'two' end as x, case when k > 1 then 0 when n > 0 then m else 0.5 end as y, case when n = 0 then 0 else k / n end as z from a
select id, substring(s from 1 for 1) as x, substr(s from 2) as y, current_date > d as z, current_timestamp > d as w from a
select id, extract(year from instant_0) a, extract(QUARTER from day_0) b, extract(month from clock_0) c, extract(week from day_0) d, extract(day from day_0) e, extract(dow from day_0) f, extract(dayofweek from instant_0) g, extract(doy from day_0) h, extract(hour from instant_0) i, extract(minute from clock_0) j from edge
select id, record_0.name, record_0.`inner`.day, edge.record_0.N, record_0.`inner` as whole, list_0, lookup_0, bytes_0 from edge
select id, k / nullif(n, 0) as x, if(n <> 0, m / n, null) as y, coalesce(k, n, m, 0) as z, d >= '2024-01-01' as w, k in (1, 3) as v, m in (1.05, 2) as u, s in ('a', 'é') as t, f in (0, 1) as r from a
select id, k in (1, 2, 3, 5, 8, 13) as x, n not in (0, 2, 4, 6, 8) as y, d in ('2024-02-29', '2020-01-01') as z, d between '2024-01-01' and date '2024-12-31' as w from a
select id, n <> 0 and k / n > 0 as x, n = 0 or k % n = 1 as y from a
select id from a where n * 4611686018427387904 > 0
select count(*) as x from (select round(m) as r, cast(m as int) as w, m / 3 as q from a) where r = 1 and w = 1 and q = 0.35
select g from ties group by g having avg(many) = round(avg(many), 6) and round(sum(few)) > 14000
select id, d + interval -500 days as x, d - interval - 1 month as y from a
select id from a where k > '' or d = ''
select id, cast(day_0 + 400 as string) as x, cast(day_0 - 400 as string) as y, year(day_0 - 400) as z, cast(instant_0 - interval 2 years as string) as w from edge
select a.id, b.id as other from a join b on a.k <=> b.k where a.n = b.n
select id, d + interval 1 day as x, d - interval '2 days' as y from a
-- Names
select ID, A.K, `n`, a.`S`, cast(m as int), (f), try_cast(a.d as string) from A
select `net amount`, `a.b`, `x``y`, `größe`, `order`, c1, `Net Amount` + 1, odd.`a.b` as `b``c` from odd
select id, k year, n as date, s first, m last, f as rows, d filter from a
select *, k + 1 as next from a
select x.*, y.id as other from a x join b as y on x.k = y.k
select p, q from (select id, k from a) t (p, q)
select one, two from c as t (one, two, x3, x4, x5, x6, x7)
select count(*), count(1) as c, sum(k + 1), max(upper(s)), round(avg(m), 2), sum(k) / count(*), count(distinct s) from a
select `sum(k)` + 1 as x from (select sum(k) from a)
select a.k + 1, cast(cast(a.k as bigint) as string), cast(k + 1 as bigint), upper(''), cast(A.M as int) from a
select s, sum(n) as n from a group by s having n > 0
ordered: select id, cast(n as string) from a order by n || '', id
-- Joins
select a.id, b.id as other from a inner join b on a.k = b.k and a.n < b.n
select a.id, b.id as other from a left outer join b on a.k = b.k and b.s = 'a' where b.n is null or a.n > 0
select a.id, b.id as other from a right join b on a.f = b.f
select a.id, b.id as other from a full outer join b on a.m = b.k and a.s <> b.s
select a.id, b.id as other from a full join b on a.k <=> b.k
select a.id, b.id as other from a left join b on a.k < b.k or a.s = b.s
select a.id, c.id as other from a cross join c
select a.id, b.id as second, c.id as third from a, b right join c on b.k = c.k where a.id < 3
select a.id, b.id as second, c.id as third from a left join b on a.k = b.k join c on c.n = b.n, empty e
select * from a left semi join b on a.k = b.k and a.n > b.n
select * from a anti join b on a.k = b.k
select * from a left anti join empty e using (k)
select * from a semi join b using (s, k)
select * from a join (select k, n as other, s from b) using (S, k)
select k, a.k as l, b.k as r, a.id from a left join b using (k)
select k, a.k as l, b.k as r, b.id from a right join b using (k)
select * from (select id, k, f from a) full join (select n as k, f, s from b) using (k, f)
select k, count(*) as n from a join b using (k) join c using (k) group by k
-- Groups
select k, s, count(*), sum(n), min(d) from a group by k, s
select f, count(*) from a group by f
select k + 1, (k + 1) * 2 as twice, sum(2L) from a group by k + 1 having sum(2L) > 2
select upper(s) as u, count(*) as n from a group by u having n > 1 and u is not null
select k % 2 as k, count(*) as n from a group by k
select s, year(d) as y, count(*) as n from a group by 1, 2
select s, 'x' as label, year(d) + 1 as y, count(*) as n from a group by all
select count(*) as n from a group by all
select s from a group by s
select 1 as one from a group by k
select s, sum(n) as n from a group by s having sum(n) > 0
select s, 'x' as label, count(*) as n from a group by s, 'x'
select count(*) as n, sum(k) as s, max(s) as m, avg(m) as a from empty
select count(*) as n from a having count(*) > 99
select k, count(*) as n from empty group by k
select k, s, sum(n), grouping(k), grouping(s) + grouping(k) as level from a group by rollup(k, s)
select k, upper(s) as u, count(k) as n, count(distinct n) as m from a group by cube(k, upper(s))
select k, count(*) as n from empty group by rollup(k)
select count(distinct k) as x, count(distinct f) as y, sum(distinct n) as z, count(*) filter (where k > 1) as w from a
select g, avg(few), avg(many), avg(few) filter (where few > 0) as positive from ties group by g
select distinct g, avg(few) over (partition by g) as x, avg(many) over (partition by g) as y from ties
select distinct k, s from a
select distinct f from a
-- Order
ordered: select id, k from a order by k, id desc
ordered: select id from a order by f desc, s nulls last, m desc nulls first, id limit 9
ordered: select id, -id as k from a order by k
ordered: select id, -id as k from a order by k + 1
ordered: select id, s from a order by 2 asc, 1
ordered: select s, count(*) as c from a group by s order by count(*) desc, sum(n), s
ordered: select s, sum(n) as n from a group by s order by n, s
ordered: select distinct k from a order by k desc
ordered: select distinct a.k from a order by a.k
ordered: select a.id from a join b on a.id = b.id order by b.k, a.id limit 5
ordered: select id from a union all select id + 100 from b order by id desc limit 13
ordered: (select id from a order by id desc limit 3) order by 1
select * from (select id, k from a order by k desc, id limit 4) where k > 1
select count(*) from (select * from a limit 3)
select id from a limit 0
-- Sets
select k, s from a union all select n, 'x' from b union all select m, null from c
select k, f from a union select n, f from b
select k from a union distinct select k from b union all select k from c
select k, s from a intersect select k, s from b
select f from a intersect distinct select f from b
select k, s from a except select n, s from b
select k from a except distinct select k from b union select n from c intersect select n from b
(select k from a union all select k from b) except (select 1)
select null as x, d from a union all select k, timestamp '2024-01-01 10:00:00' from b
select list_0, record_0 from edge where id < 3 union all select list_1, record_1 from edge where id > 160
-- With
with t as (select k, count(*) as n from a group by k) select x.k, y.k as other from t x join T y on x.n = y.n
with a as (select id, k + 1 as k from a), b (x, y) as (select * from a) select * from b
select * from (with a as (select 1 as id) select * from a) t join a on a.id = t.id
-- Subqueries
select id, k - (select avg(k) from b) as x, (select max(s) from empty) as y from a
select id from a where k > (select min(k) from b) and n = (select n from b where id = 2)
select (select k from a) as x
select s, sum(n) as t from a group by s having sum(n) > (select min(n) from b)
select s, count(*) + (select count(*) from b) as t from a group by s having s in (select s from b)
select id from a where k in (select k from b)
select id from a where f in (select f from b) and m in (select n from c)
select id from a where k not in (select k from b)
select id from a where k not in (select k from b where k > 1)
select id from a where not (k in (select k from empty))
select id from a where k in (select k from b where k > 2) or s = 'a'
select id from a where exists (select * from b where b.k = a.k and b.n <> a.n)
select id from a where not exists (select 1 from b where b.k = a.k and b.s = 'a')
select id from a where exists (select 1 from b where b.n > a.n) and not exists (select 1 from empty)
select id from a where exists (select 1 from b where b.k = a.k and b.n = 0) or exists (select 1 from c where a.s = c.s)
select id from a where n >= (select max(n) from b where b.k = a.k)
select id from a where m < (select 1.2 * avg(m) from b where a.s = b.s and b.id > 0)
select id from a where (select sum(n) from b where b.d = a.d) is null
select id, n, k / n as x from a where n <> 0 and k / n < 9
-- Many rows, of which Sail skips some by what it knows of a file's parts
select count(*) as n, min(k) as a, max(k) as b, min(s) as c, max(s) as d, min(f) as e, max(d) as g from many
select min(k) as a, max(id) as b, count(*) as n from many where d > '2024-03-01'
select max(k) as a, min(id) as b from many
select count(*) as n, sum(id) as t from many where (k between 100 and 120 or k is null) and s > 'x' and f < 400 and m <> 0
select count(*) as n from many where s like 'xxxxxxxxxx%77' or not (k < 4990) or m = 1.5 or d in ('2024-01-03', '2024-01-05')
select count(*) as n from many where cast(m as int) = 2 and year(d) = 2024 and cast(k as string) > '4'
ordered: select id, k from many order by k desc nulls first, id desc limit 7
ordered: select id, k from many order by k nulls last, s desc, id limit 7
ordered: select id from many where k > 10 order by s desc, f, id limit 7
select a.id, count(m.id) as n from a left join many m on a.k = m.k group by a.id
select count(*) as n, count(a.id) as matched from a right join many m on a.k = m.k
select k from a intersect select k from many
select count(*) as n from (select k from many except select k from a)
select count(*) as n from many where k not in (select k from b where k > 0)
select id from a where n not in (select k from many)
select count(*) as n from many o where not exists (select 1 from a where a.k = o.k)
select count(distinct s) as n, count(distinct k) as m, sum(r) as t from (select *, rank() over (partition by d order by k) as r from many)
-- Windows
select id, sum(n) over (order by id rows between current row and 2 following) as x from a
select id, rank() over (partition by s order by f desc) as r, dense_rank() over (order by k nulls last) as e, percent_rank() over (order by f) as p from a
select id, sum(n) over w as x, count(*) over w as y, row_number() over (order by id) + 1 as z from a window w as (partition by f order by k)
select id, n / sum(n) over () as x, sum(k) over (order by id rows 2 preceding) as y, sum(k) over (order by id desc rows unbounded preceding) as z from a
select s, k, sum(n) as t, sum(sum(n)) over (partition by s) as u, rank() over (order by sum(n) desc) as r from a group by s, k having count(*) > 0
select * from (select id, s, row_number() over (partition by s order by k desc, id) as r from a) where r = 1
ordered: select id, row_number() over (order by k, id desc) as r from a order by r
