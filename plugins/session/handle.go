package session

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay-mcp/belay/sdk"
)

// A handle is the prefix, and in base 32 a nonce and a MAC over that nonce and
// the caller. It has 28 characters, since a model has to copy it.
const (
	handlePrefix = "ses_"
	nonceSize    = 8
	macSize      = 7
	alphabet     = "0123456789abcdefghjkmnpqrstvwxyz"

	keyName = "handle-key"
	keySize = 32
)

// minter mints and verifies handles with a key that all of an agent's hosts share.
type minter struct {
	state  sdk.State
	loaded atomic.Pointer[handleKey]
	// loading keeps a burst of first calls from each going to the store.
	loading sync.Mutex
}

// key reads the store once in a process. Of several that find no key there, all
// take the one that was stored first.
func (m *minter) key(ctx context.Context) (*handleKey, error) {
	if key := m.loaded.Load(); key != nil {
		return key, nil
	}
	m.loading.Lock()
	defer m.loading.Unlock()
	if key := m.loaded.Load(); key != nil {
		return key, nil
	}
	secret, err := m.state.Get(ctx, keyName)
	if err == nil && secret == nil {
		if _, err = m.state.Swap(ctx, keyName, nil, random(keySize), 0); err == nil {
			secret, err = m.state.Get(ctx, keyName)
		}
	}
	if err == nil && len(secret) != keySize {
		err = errors.New("the stored key is damaged")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the key for session handles from the state store: %w", err)
	}
	key := &handleKey{secret: secret, encoding: base32.NewEncoding(alphabet)}
	m.loaded.Store(key)
	return key, nil
}

type handleKey struct {
	secret   []byte
	encoding *base32.Encoding
}

func (k *handleKey) mint(caller sdk.Caller) string { return k.sign(random(nonceSize), caller) }

func (k *handleKey) valid(handle string, caller sdk.Caller) bool {
	if len(handle) != len(handlePrefix)+k.encoding.EncodedLen(nonceSize+macSize) {
		return false
	}
	raw, err := k.encoding.DecodeString(strings.TrimPrefix(handle, handlePrefix))
	return err == nil && len(raw) > nonceSize && hmac.Equal([]byte(handle), []byte(k.sign(raw[:nonceSize], caller)))
}

func (k *handleKey) sign(nonce []byte, caller sdk.Caller) string {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write(nonce)
	mac.Write([]byte(caller.Subject))
	return handlePrefix + k.encoding.EncodeToString(mac.Sum(nonce)[:nonceSize+macSize])
}

func random(size int) []byte {
	bytes := make([]byte, size)
	_, _ = rand.Read(bytes) // never fails
	return bytes
}
