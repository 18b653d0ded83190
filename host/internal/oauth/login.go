package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// offline is the scope that some issuers want before they give a refresh token.
const offline = "offline_access"

// Login has a person log in at the URL that it gives to show, and stores the
// tokens. It asks for the scopes in more too. After an error, the login before stands.
//
// go-sdk's AuthorizationCodeHandler keeps the issuer and the granted scopes to
// itself, and a login that outlives its process needs both.
func (c *Client) Login(ctx context.Context, more []string, show func(url string)) error {
	d, err := c.discover(ctx)
	if err != nil {
		return err
	}
	l := login{Issuer: d.Issuer, Resource: d.resource}
	if l.Scopes, err = c.loginScopes(ctx, d, more); err != nil {
		return err
	}
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	back, err := listen(c.RedirectURL, state)
	if err != nil {
		return err
	}
	defer back.close()
	if l.Endpoint, err = c.register(ctx, d, back.url); err != nil {
		return err
	}

	page := oauth2.Config{ClientID: l.Endpoint.ClientID, Endpoint: oauth2.Endpoint{AuthURL: d.AuthorizationEndpoint}, RedirectURL: back.url, Scopes: l.Scopes}
	show(page.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", l.Resource)))
	answer, err := back.wait(ctx)
	if err != nil {
		return err
	}
	code, err := d.code(answer)
	if err != nil {
		return err
	}
	got, err := c.request(ctx, l.Endpoint, url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {back.url}, "resource": {l.Resource},
	})
	if err != nil {
		return err
	}
	l.take(got)
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	if err := c.stored.Put(ctx, loginKey, text, 0); err != nil {
		return err
	}
	return c.stored.Delete(ctx, wantedKey)
}

// loginScopes returns the block's scopes, or else the server's. A step up keeps
// what the last login at the same issuer had.
func (c *Client) loginScopes(ctx context.Context, d *discovery, more []string) ([]string, error) {
	scopes := c.Scopes
	if len(scopes) == 0 {
		scopes = d.scopes
	}
	before, _, err := c.load(ctx)
	if err != nil && !errors.Is(err, errNoLogin) {
		return nil, err
	}
	if before.Issuer == d.Issuer {
		wanted, err := c.wanted(ctx)
		if err != nil {
			return nil, err
		}
		scopes = union(scopes, before.Scopes, wanted)
	}
	if slices.Contains(d.ScopesSupported, offline) {
		scopes = union(scopes, []string{offline})
	}
	return union(scopes, more), nil
}

// register returns who Belay is to the issuer, in the order that MCP gives. Each
// login registers anew, so no issuer sees a client that another gave.
func (c *Client) register(ctx context.Context, d *discovery, redirect string) (endpoint, error) {
	methods := d.TokenEndpointAuthMethodsSupported
	switch {
	case c.ClientID != "":
		return c.configured(d.TokenEndpoint, methods), nil
	case c.ClientMetadataURL != "" && d.ClientIDMetadataDocumentSupported:
		return endpoint{TokenURL: d.TokenEndpoint, ClientID: c.ClientMetadataURL}, nil
	case d.RegistrationEndpoint == "":
		return endpoint{}, fmt.Errorf("its issuer registers no clients by itself: register one there, and set client_id and issuer = %.200q in the oauth block", d.Issuer)
	}
	method := "none"
	if len(methods) > 0 && !slices.Contains(methods, method) {
		method = secretMethod(methods)
	}
	client, err := oauthex.RegisterClient(ctx, d.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "Belay", ApplicationType: "native", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: method,
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}, c.web)
	if err != nil {
		why := "" // any other error may quote an answer with a secret in it
		if refused, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
			why = fmt.Sprintf(" (%.300q)", refused.ErrorCode+" "+refused.ErrorDescription)
		}
		return endpoint{}, fmt.Errorf("its issuer %.200q did not register Belay%s: try again, or set client_id and issuer in the oauth block", d.Issuer, why)
	}
	if client.TokenEndpointAuthMethod == "none" {
		client.ClientSecret = ""
	}
	return endpoint{d.TokenEndpoint, client.ClientID, client.ClientSecret, cmp.Or(client.TokenEndpointAuthMethod, secretMethod(methods))}, nil
}

// code returns the code in the issuer's answer. By RFC 9207, nothing is believed
// of an answer from another issuer, not even its error.
func (d *discovery) code(answer url.Values) (string, error) {
	switch {
	case (answer.Has("iss") || d.AuthorizationResponseIssParameterSupported) && !slices.Equal(answer["iss"], []string{d.Issuer}):
		return "", fmt.Errorf("the answer in the browser does not name %.200q as its issuer (iss), so it is not used", d.Issuer)
	case answer.Get("code") == "":
		return "", fmt.Errorf("the issuer refused: %.100q %.300q", answer.Get("error"), answer.Get("error_description"))
	}
	return answer.Get("code"), nil
}
