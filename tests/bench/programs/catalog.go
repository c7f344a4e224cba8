// A catalog service without its sockets: HTTP requests in, JSON and a log out, until it is killed.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"
)

type item struct {
	Name    string
	Price   float64
	Tags    []string
	Updated time.Time
}

type catalog struct {
	lock  sync.Mutex
	items map[string]item
}

func (c *catalog) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	started := time.Now()
	c.lock.Lock()
	defer c.lock.Unlock()
	if request.Method == http.MethodPut {
		var sent item
		if err := json.NewDecoder(request.Body).Decode(&sent); err != nil {
			panic(err)
		}
		sent.Updated = started
		c.items[sent.Name] = sent
	} else {
		first, _ := strconv.Atoi(request.URL.Query().Get("from"))
		var page []item
		for i := first; i < first+8; i++ {
			page = append(page, c.items[fmt.Sprint("item", i)])
		}
		sort.Slice(page, func(a, b int) bool { return page[a].Price < page[b].Price })
		json.NewEncoder(out).Encode(page)
	}
	log.Printf("%s %s took %v", request.Method, request.URL, time.Since(started))
}

func main() {
	service := &catalog{items: map[string]item{}}
	log.SetOutput(bufio.NewWriter(io.Discard))
	for i := 0; ; i++ {
		text := fmt.Sprintf("GET /items?from=%d HTTP/1.1\r\nHost: shop\r\n\r\n", i*7%5000)
		if i%2 == 0 {
			body := fmt.Sprintf(`{"Name": "item%d", "Price": %d.%d, "Tags": ["new", "t%d"]}`,
				i/2%5000, i%300, i%97, i%13)
			text = fmt.Sprintf("PUT /items HTTP/1.1\r\nHost: shop\r\nContent-Length: %d\r\n\r\n%s",
				len(body), body)
		}
		request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(text)))
		if err != nil {
			panic(err)
		}
		service.ServeHTTP(httptest.NewRecorder(), request)
	}
}
