// Package keepalive serves and sends plain HTTP/1.1, one goroutine to a connection,
// behind net/http's interfaces. Whatever needs TLS is left to net/http.
//
// net/http passes each request between goroutines: its Transport has one that
// writes and one that reads, and its Server starts one to notice a client that
// leaves. With its contexts, timers and a string for each line of a header, that
// costs a small message more than all the checks do.
//
// A fuzz test holds that net/http reads each request that this package accepts in the
// same way. It leaves out CONNECT and announced trailers, which Belay does not use.
package keepalive
