;; Each round of $spin calls $often three times, $seldom once, and then $left three times in four
;; and $right once in four through the table.
(module $calls
  (import "host" "echo" (func $echo (param i32) (result i32)))
  (type $step (func (param i32) (result i32)))
  (table funcref (elem $left $left $left $right))
  (func $often (type $step) (i32.mul (local.get 0) (i32.const 3)))
  (func $seldom (type $step) (i32.add (local.get 0) (i32.const 5)))
  (func $left (type $step) (i32.xor (local.get 0) (i32.const 7)))
  (func $right (type $step) (i32.sub (local.get 0) (i32.const 9)))
  (func $never (type $step) (call $often (local.get 0)))
  (func $once (type $step) (call $echo (local.get 0)))
  (func $spin (param $rounds i32) (result i32) (local $sum i32) (local $left i32)
    (loop $round
      (local.set $left (i32.const 3))
      (loop $thrice
        (local.set $sum (call $often (local.get $sum)))
        (br_if $thrice (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
      (local.set $sum
        (call_indirect (type $step)
          (call $seldom (local.get $sum))
          (i32.and (local.get $rounds) (i32.const 3))))
      (br_if $round (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (if (i32.eqz (local.get $left)) (then (return (local.get $sum))))
    (call $never (local.get $sum)))
  (func $main (export "main") (param $rounds i32) (result i32)
    (call $spin (call $once (local.get $rounds)))))
