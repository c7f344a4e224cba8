// A hot call through an interface, and a hot function that is too big to inline without a profile.
package main

type shape interface{ area(int) int }

type square struct{ side int }
type circle struct{ radius int }

func (s *square) area(x int) int { return (s.side*s.side + x) % (s.side + 7) }
func (c *circle) area(x int) int { return 3*c.radius*c.radius + x }

func scramble(x int) int {
	for i := 0; i < 2; i++ {
		x = x*31 + x>>3 ^ x<<5 + x%7 - x/11
		x = x*37 + x>>5 ^ x<<7 + x%13 - x/17
		x = x*41 + x>>7 ^ x<<9 + x%19 - x/23
		x = x*43 + x>>9 ^ x<<3 + x%29 - x/31
	}
	return x
}

//go:noinline
func measure(s shape, x int) int {
	for i := 0; i < 4; i++ {
		x += s.area(x)
	}
	return scramble(x)
}

var shapes = []shape{&square{3}, &circle{2}}
var total int

func main() {
	for i := 0; i < 40_000_000; i++ {
		total += measure(shapes[i%64/63], i)
	}
}
