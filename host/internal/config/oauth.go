package config

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// The ways to get a token for a server.
const (
	GrantLogin       = "login"
	GrantCredentials = "client_credentials"
	GrantExchange    = "token_exchange"
)

// The ways to send a client secret.
const (
	SecretBasic = "client_secret_basic"
	SecretPost  = "client_secret_post"
)

// OAuth is a server's oauth block.
type OAuth struct {
	Grant string
	// Issuer and TokenURL say where the client's credentials may go.
	Issuer, TokenURL string
	Scopes           []string

	ClientID, ClientSecret string
	// AuthMethod is SecretBasic, SecretPost, or empty to follow the issuer's metadata.
	AuthMethod string
	// PrivateKey is PEM text that [SigningKey] takes.
	PrivateKey, KeyID string

	// Resource is the server's URL without its query, unless the block sets another.
	Resource, Audience string

	ClientMetadataURL, RedirectURL string
}

// PerCaller reports whether each caller has a token of their own. o may be nil.
func (o *OAuth) PerCaller() bool { return o != nil && o.Grant == GrantExchange }

// Unset reports the variables and env values that the block needs and does not have.
func (s *Server) Unset() hcl.Diagnostics { return unique(s.block.unset()) }

// oauth reads the oauth block of an mcp block whose attributes have been read.
func (l *loader) oauth(server *decoder, s *Server) {
	for _, b := range server.blocks {
		if b.kind != "oauth" {
			continue
		}
		if s.OAuth != nil {
			l.fail(b.at, "Duplicate block", "An mcp block takes one oauth block.")
			continue
		}
		l.hasLabels(b.kind, b.labels, b.at)
		s.OAuth = l.decoder(b).oauth(s.URL)
		if !server.has("url") {
			l.fail(b.at, "Conflicting attributes", "oauth applies only to a block with a url.")
		}
		server.refuseCleartext("url", s.URL)
		if s.Shared && s.OAuth.PerCaller() {
			l.fail(server.attribute("shared").at, "Conflicting attributes", "With token exchange each caller has a connection of their own. Remove shared.")
		}
		for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(s.Headers)), maps.Keys(s.CallerHeaders)) {
			if strings.EqualFold(name, "Authorization") {
				l.fail(server.attribute("headers").find([]string{name}).at, "Invalid header", "The oauth block sets this header. Remove one of the two.")
			}
		}
	}
}

func (d *decoder) oauth(serverURL string) *OAuth {
	o := &OAuth{
		Grant:  d.choice("grant", GrantLogin, GrantCredentials, GrantExchange),
		Issuer: d.privateURL("issuer"), TokenURL: d.privateURL("token_url"), Scopes: d.scopes(),
		ClientID: d.text("client_id"), ClientSecret: d.text("client_secret"), AuthMethod: d.choice("auth_method", SecretBasic, SecretPost),
		PrivateKey: d.text("private_key"), KeyID: d.text("key_id"),
		Resource: d.text("resource"), Audience: d.text("audience"),
		ClientMetadataURL: d.url("client_metadata_url"), RedirectURL: d.url("redirect_url"),
	}
	d.refuseRest()
	if !d.has("grant") {
		o.Grant = GrantLogin
	}
	if u, err := url.Parse(serverURL); err == nil && !d.has("resource") {
		u.RawQuery, u.ForceQuery, u.Fragment = "", false, ""
		o.Resource = u.String()
	}
	if u, err := url.Parse(o.ClientMetadataURL); err == nil && u.Host != "" && (u.Scheme != "https" || len(u.Path) < 2) {
		d.invalid("client_metadata_url", "an https URL with a path")
	}
	if u, err := url.Parse(o.RedirectURL); err == nil && u.Host != "" && (u.Scheme != "http" || !Loopback(u.Hostname()) || u.Port() == "") {
		d.invalid("redirect_url", `an http URL on loopback with a port, such as "http://127.0.0.1:8976/callback"`)
	}
	d.client(o)
	d.grant(o.Grant)
	return o
}

// client checks the attributes that say who Belay is to the issuer.
func (d *decoder) client(o *OAuth) {
	d.needs("client_secret", "client_id")
	d.needs("private_key", "client_id")
	d.needs("auth_method", "client_secret")
	d.needs("key_id", "private_key")
	for _, pair := range [][2]string{{"client_secret", "private_key"}, {"client_id", "client_metadata_url"}} {
		if d.has(pair[0]) && d.has(pair[1]) {
			d.fail(d.attribute(pair[1]).nameAt(), "Conflicting attributes", "An oauth block has a %s or a %s, not both.", pair[0], pair[1])
		}
	}
	for _, name := range []string{"client_id", "client_secret", "private_key"} {
		if d.has(name) && d.attribute(name).value.RawEquals(cty.StringVal("")) {
			d.invalid(name, "a string that is not empty")
		}
	}
	if o.PrivateKey != "" {
		if _, err := SigningKey(o.PrivateKey); err != nil {
			d.invalid("private_key", `an RSA, ECDSA or Ed25519 key in PEM with no password, as in file("key.pem")`)
		}
	}
}

// grant checks that the block has what its grant needs, and nothing that it ignores.
func (d *decoder) grant(grant string) {
	ignored := []string{"client_metadata_url", "redirect_url"}
	switch grant {
	case "":
		return
	case GrantLogin:
		ignored = []string{"token_url", "resource", "audience"}
	case GrantCredentials:
		d.require("client_id", `client_id = "belay"`)
		if !d.has("private_key") {
			d.require("client_secret", "client_secret = env.CLIENT_SECRET")
		}
	case GrantExchange:
		d.require("client_id", `client_id = "belay"`)
		d.require("token_url", `token_url = "https://login.example.com/token", the only place that a caller's token goes`)
	}
	if grant != GrantExchange && d.has("client_id") && !d.has("token_url") {
		d.require("issuer", `issuer = "https://login.example.com", so that the server cannot choose where the client's credentials go`)
	}
	for _, name := range ignored {
		if d.has(name) {
			d.fail(d.attribute(name).nameAt(), "Conflicting attributes", "%s does not apply to grant = %q.", name, grant)
		}
	}
}

// privateURL reads a URL that credentials or keys travel over.
func (d *decoder) privateURL(name string) string {
	text := d.url(name)
	d.refuseCleartext(name, text)
	return text
}

func (d *decoder) refuseCleartext(name, text string) {
	if u, err := url.Parse(text); err == nil && u.Scheme == "http" && !Private(u) {
		d.invalid(name, "an https URL, unless it is on loopback")
	}
}

// IsScope reports whether text is one OAuth scope.
func IsScope(text string) bool { return visible.MatchString(text) && !strings.ContainsAny(text, `"\`) }

func (d *decoder) scopes() []string {
	scopes, _ := d.names("scopes")
	if slices.ContainsFunc(scopes, func(e entry) bool { return !IsScope(e.text) }) {
		d.invalid("scopes", `a list of scopes, each with no space, quote or backslash, such as ["mcp"]`)
	}
	return texts(scopes)
}
