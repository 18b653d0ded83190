// Package oauth tests, through the real binary, how Belay gets tokens for servers.
package oauth
