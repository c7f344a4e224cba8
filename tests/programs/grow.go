// Recurses deeply in several goroutines, so that the runtime moves their stacks.
package main

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

func main() {
	results := make(chan int)
	for i := 0; i < 4; i++ {
		go func() { results <- descend(2000) }()
	}
	println(<-results + <-results + <-results + <-results)
}
