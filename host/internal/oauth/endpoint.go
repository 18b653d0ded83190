package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/belay-mcp/belay/host/internal/config"
)

// requestTime bounds each request for metadata or a token.
const requestTime = 20 * time.Second

// An endpoint is a token endpoint, and who Belay is there.
type endpoint struct {
	TokenURL string `json:"token_url"`
	ClientID string `json:"client_id"`
	// Secret is one that registration gave. The block's own is never stored.
	Secret string `json:"secret,omitzero"`
	Method string `json:"method,omitzero"`
}

// configured returns the endpoint for the block's own client, given the methods
// that the issuer supports.
func (c *Client) configured(tokenURL string, methods []string) endpoint {
	return endpoint{TokenURL: tokenURL, ClientID: c.ClientID, Method: secretMethod(methods)}
}

func secretMethod(methods []string) string {
	if slices.Contains(methods, config.SecretPost) && !slices.Contains(methods, config.SecretBasic) {
		return config.SecretPost
	}
	return config.SecretBasic
}

// credentials gets a token for Belay itself. The server has no say in where.
func (c *Client) credentials() (*token, error) {
	if c.TokenURL != "" {
		return c.unattended(c.configured(c.TokenURL, nil), url.Values{})
	}
	meta, err := issuerMetadata(c.ctx, c.Issuer, c.web)
	if err != nil {
		return nil, err
	}
	return c.unattended(c.configured(meta.TokenEndpoint, meta.TokenEndpointAuthMethodsSupported), url.Values{})
}

// unattended asks for a token with what the block says of its purpose.
func (c *Client) unattended(at endpoint, form url.Values) (*token, error) {
	form.Set("scope", strings.Join(c.Scopes, " "))
	form.Set("resource", c.Resource)
	form.Set("audience", c.Audience)
	got, err := c.request(c.ctx, at, form)
	if err != nil {
		return nil, err
	}
	return newToken(got.AccessToken, renewTime(got.Expiry)), nil
}

// request makes a token request of any grant; client_credentials is the default.
// Of x/oauth2's flows only that one takes any parameter, such as resource.
func (c *Client) request(ctx context.Context, at endpoint, form url.Values) (*oauth2.Token, error) {
	maps.DeleteFunc(form, func(_ string, values []string) bool { return values[0] == "" })
	request := clientcredentials.Config{
		TokenURL: at.TokenURL, ClientID: at.ClientID, ClientSecret: cmp.Or(c.ClientSecret, at.Secret),
		EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams,
	}
	if request.ClientSecret != "" && cmp.Or(c.AuthMethod, at.Method) != config.SecretPost {
		request.AuthStyle = oauth2.AuthStyleInHeader
	}
	if c.PrivateKey != "" {
		assertion, err := c.assertion(cmp.Or(c.Issuer, at.TokenURL))
		if err != nil {
			return nil, fmt.Errorf("cannot sign with private_key: %w", err)
		}
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", assertion)
	}
	got, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, c.web))
	if failure, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if slices.Contains(refusals, refusal(failure.ErrorCode)) {
			return nil, refusal(failure.ErrorCode)
		}
		return nil, fmt.Errorf("the token endpoint answered HTTP %d", failure.Response.StatusCode)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach the token endpoint: %w", failure.Err)
	}
	if err != nil || got.Type() != "Bearer" {
		return nil, errors.New("the token endpoint's answer holds no bearer token")
	}
	return got, nil
}

// A refusal is a token endpoint's error code. Any other text of the endpoint's is
// dropped, since it may quote the request.
type refusal string

const invalidGrant, invalidClient refusal = "invalid_grant", "invalid_client"

var refusals = []refusal{
	invalidGrant, invalidClient, "access_denied", "invalid_request", "invalid_scope", "invalid_target",
	"unauthorized_client", "unsupported_grant_type",
}

func (r refusal) Error() string { return "the token endpoint refused, with " + string(r) }

// assertion proves that Belay has the client's key, by RFC 7523.
func (c *Client) assertion(audience string) (string, error) {
	key, err := config.SigningKey(c.PrivateKey)
	if err != nil {
		return "", err
	}
	key.Key = jose.JSONWebKey{Key: key.Key, KeyID: c.KeyID}
	signer, err := jose.NewSigner(key, nil)
	if err != nil {
		return "", err
	}
	now := time.Now()
	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: c.ClientID, Subject: c.ClientID, Audience: jwt.Audience{audience}, ID: rand.Text(),
		IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(time.Minute)),
	}).Serialize()
}

// stayAtOrigin follows no redirect to another origin: the body of a token request
// would go along.
func stayAtOrigin(next *http.Request, via []*http.Request) error {
	if len(via) > 5 || next.Method != via[0].Method || origin(next.URL) != origin(via[0].URL) {
		return http.ErrUseLastResponse
	}
	return nil
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }
