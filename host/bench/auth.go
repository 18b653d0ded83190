package main

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
)

// A login is an auth block, and a token that it accepts.
type login struct{ block, token string }

func staticToken(context.Context) (login, error) {
	token := rand.Text()
	return login{fmt.Sprintf("auth {\ntoken \"bench\" { value = %q }\n}", token), token}, nil
}

// oidcToken starts an issuer on loopback, which lasts as long as ctx.
func oidcToken(ctx context.Context) (login, error) {
	const keyID, audience = "bench", "belay"
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return login{}, err
	}
	keys := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: keyID, Algorithm: oidc.RS256}}}
	issuer := httptest.NewServer(keys)
	context.AfterFunc(ctx, issuer.Close)
	keys.SetIssuer(issuer.URL)
	claims := fmt.Sprintf(`{"iss":%q,"aud":%q,"sub":"bench","exp":%d}`, issuer.URL, audience, time.Now().Add(24*time.Hour).Unix())
	return login{
		fmt.Sprintf("auth {\noidc {\nissuer = %q\naudience = %q\n}\n}", issuer.URL, audience),
		oidctest.SignIDToken(key, keyID, oidc.RS256, claims),
	}, nil
}

// checkRefusal returns an error unless Belay turns away a client without a token.
func checkRefusal(ctx context.Context, url string) error {
	w, err := dial(ctx, target{url: url}, false)
	if err != nil {
		return err
	}
	switch err := (&client{wire: w}).greet(); {
	case err == nil:
		return fmt.Errorf("%s let in a client without a token", url)
	case !strings.Contains(err.Error(), "401 Unauthorized"):
		return fmt.Errorf("want 401 for a client without a token: %w", err)
	}
	return nil
}
