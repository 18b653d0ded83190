package openapi

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Neither names the key, which may be part of a pinned value.
var (
	errTakenKey = errors.New("has a key that a server could take for another argument; leave it out")
	errOddKey   = errors.New(`has a key that its schema does not declare; such a key starts with a letter or digit, holds only those and "_", "-" and ".", and is unlike the declared keys`)
)

// A keyring knows whose each key of a request is. Web frameworks merge the
// path, query and body into one map, so a key belongs to one argument in all.
type keyring map[string]*parameter

func newKeyring(op *operation) keyring {
	keys := keyring{}
	own := func(name string, p *parameter) {
		if owner, ok := keys[fold(name)]; ok && owner != p {
			p = nil // what two could send, no object may
		}
		keys[fold(name)] = p
	}
	for _, p := range op.parameters {
		if p.in != inRequest {
			own(p.name, p)
		}
		if p.spreads() && (p.in == inQuery || p.in == inBody) {
			for _, name := range p.shape.names {
				own(name, p)
			}
		}
	}
	for name := range op.base.Query() {
		own(name, nil)
	}
	return keys
}

// taken reports whether a key, or the object that it reaches into, is not p's.
func (k keyring) taken(p *parameter, key string) bool {
	head := key
	if i := strings.IndexAny(key, ".["); i > 0 {
		head = key[:i]
	}
	for _, name := range []string{key, head} {
		if owner, ok := k[fold(name)]; ok && owner != p {
			return true
		}
	}
	return false
}

// claim lets an object send a key of its own.
func (k keyring) claim(p *parameter, key string) error {
	if k.taken(p, key) {
		return errTakenKey
	}
	k[fold(key)] = p
	return checkKey(p, key)
}

// checkBody keeps a free-form body from repeating a parameter.
func (k keyring) checkBody(p *parameter, body rawjson.Value) error {
	for key := range body.Members() {
		if p.shape.schemas[key] == nil && k.taken(p, key) {
			return errTakenKey
		}
	}
	return nil
}

// checkKey refuses an undeclared key that servers give a meaning to, such as
// owner[] or _method, or that could pass for a declared one.
func checkKey(p *parameter, key string) error {
	if p.shape.schemas[key] != nil {
		return nil
	}
	first, _ := utf8.DecodeRuneInString(key)
	if isPunctuation(first) || strings.ContainsFunc(key, func(r rune) bool { return isPunctuation(r) && !strings.ContainsRune("_-.", r) }) {
		return errOddKey
	}
	head, _, _ := strings.Cut(key, ".")
	for _, name := range p.shape.names {
		if fold(name) == fold(key) || fold(name) == fold(head) {
			return errOddKey
		}
	}
	return nil
}
