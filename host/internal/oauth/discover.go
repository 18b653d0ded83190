package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	mcpauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/wire"
)

// A discovery is what a server and its issuer say of logging in.
type discovery struct {
	*oauthex.AuthServerMeta
	resource string
	scopes   []string
}

func (c *Client) discover(ctx context.Context) (*discovery, error) {
	server, err := url.Parse(c.Resource)
	if err != nil {
		return nil, errors.New("its url is not valid")
	}
	asked, err := c.probe(ctx)
	if err != nil {
		return nil, err
	}
	d := &discovery{resource: c.Resource, scopes: scopesIn(asked["scope"])}
	// A server of 2025-03-26 has no metadata, and is its own issuer.
	issuer := cmp.Or(c.Issuer, origin(server))
	described, describeErr := c.describe(ctx, server, asked["resource_metadata"])
	switch {
	case describeErr != nil && asked["resource_metadata"] != "":
		return nil, describeErr
	case describeErr != nil:
	case len(described.AuthorizationServers) == 0:
		return nil, errors.New("its metadata names no authorization server")
	case c.Issuer != "" && !oauthex.MatchesResource(described.AuthorizationServers, c.Issuer):
		return nil, fmt.Errorf("its metadata names %.200q, and not the issuer in its oauth block; change that only if you trust the new one", described.AuthorizationServers[0])
	default:
		issuer, d.resource = cmp.Or(c.Issuer, described.AuthorizationServers[0]), described.Resource
		if len(d.scopes) == 0 {
			d.scopes = described.ScopesSupported
		}
	}

	web := c.web
	if c.Issuer == "" {
		if web, err = c.toward(server, issuer); err != nil {
			return nil, err
		}
	}
	d.AuthServerMeta, err = issuerMetadata(ctx, issuer, web)
	switch {
	case errors.Is(err, errNoMetadata) && describeErr != nil && c.Issuer == "":
		d.AuthServerMeta = &oauthex.AuthServerMeta{
			Issuer: issuer, AuthorizationEndpoint: issuer + "/authorize", TokenEndpoint: issuer + "/token", RegistrationEndpoint: issuer + "/register",
		}
	case err != nil && web != c.web:
		return nil, fmt.Errorf("%w (an issuer on a private network must be named as issuer in the oauth block)", err)
	case err != nil:
		return nil, err
	case !slices.Contains(d.CodeChallengeMethodsSupported, "S256"):
		return nil, errors.New("its issuer does not offer PKCE with S256, without which a login is not safe")
	}
	// The system opens this one, and would open a URL of any other scheme too.
	if u, err := url.Parse(d.AuthorizationEndpoint); err != nil || (u.Scheme != "https" && u.Scheme != "http") {
		return nil, errors.New("its issuer names no web page to log in at")
	}
	return d, nil
}

// probe returns the challenge that a request with no token gets. Some servers
// greet anyone, so it asks for a list.
func (c *Client) probe(ctx context.Context) (map[string]string, error) {
	body := `{"jsonrpc":"2.0","id":1,"method":"` + wire.ListTools + `","params":{"_meta":{"` + wire.MetaVersion + `":"` + wire.Modern +
		`","` + wire.MetaClientInfo + `":` + string(wire.Identity) + `,"` + wire.MetaCapabilities + `":{}}}}`
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, strings.NewReader(body))
	if err != nil {
		return nil, errors.New("its url is not valid")
	}
	for name, value := range c.headers {
		r.Header.Set(name, value)
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	r.Header.Set(wire.HeaderVersion, wire.Modern)
	r.Header.Set(wire.HeaderMethod, wire.ListTools)
	response, err := c.web.Do(r)
	if err != nil {
		return nil, fmt.Errorf("cannot reach it: %w", errors.Unwrap(err)) // without the URL
	}
	defer response.Body.Close()
	return challenge(response), nil
}

// describe returns the server's metadata, from where it has said or else from the
// well-known places. That must be about the server's URL or its origin.
func (c *Client) describe(ctx context.Context, server *url.URL, named string) (*oauthex.ProtectedResourceMetadata, error) {
	root := origin(server) + "/.well-known/oauth-protected-resource"
	places := slices.Compact([]string{root + strings.TrimSuffix(server.EscapedPath(), "/"), root})
	if named != "" {
		places = []string{named}
	}
	var first error
	for _, place := range places {
		web, err := c.toward(server, place)
		if err != nil {
			return nil, err
		}
		for _, resource := range slices.Compact([]string{c.Resource, strings.TrimSuffix(c.Resource, "/"), origin(server), origin(server) + "/"}) {
			described, err := oauthex.GetProtectedResourceMetadata(ctx, place, resource, web)
			if err == nil {
				return described, nil
			}
			first = cmp.Or(first, err)
		}
	}
	return nil, fmt.Errorf("its metadata cannot be used: %w", first)
}

// toward returns the client for a URL that the server has named. A server must
// not lead Belay to this machine or its network, unless it is there itself.
func (c *Client) toward(server *url.URL, named string) (*http.Client, error) {
	u, err := url.Parse(named)
	switch {
	case err != nil || (config.Loopback(u.Hostname()) && !config.Loopback(server.Hostname())):
		return nil, fmt.Errorf("it names %.200q, which is no URL or is on this machine", named)
	case origin(u) == origin(server):
		return c.web, nil
	}
	// Given no transport, oauthex uses one that dials no private address.
	return &http.Client{CheckRedirect: stayAtOrigin, Timeout: requestTime}, nil
}

var errNoMetadata = errors.New("it publishes none")

func issuerMetadata(ctx context.Context, issuer string, web *http.Client) (*oauthex.AuthServerMeta, error) {
	meta, err := mcpauth.GetAuthServerMetadata(ctx, issuer, web)
	if err == nil && meta == nil {
		err = errNoMetadata
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the metadata of its issuer: %w", err)
	}
	return meta, nil
}
