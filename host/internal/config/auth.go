package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// The three kinds of subject cannot pass for one another: a static token may have
// neither the local subject nor the prefix that every OIDC subject gets.
const (
	LocalSubject = "local"
	OIDCPrefix   = "oidc:"
)

// Auth is the auth block, and the zero value when there is none.
type Auth struct {
	Tokens []Token
	OIDC   *OIDC
	// None is none = true.
	None bool

	block *block
}

// Token is a static bearer token.
type Token struct {
	Caller
	Value string
}

// OIDC says whose signed tokens are accepted.
type OIDC struct {
	Issuer, Audience string
	// Scopes are what a client is told to ask the issuer for.
	Scopes []string
	// IgnoreClaims are left out of a caller's claims.
	IgnoreClaims []string
	// ChangingClaims may differ between the tokens of one connection.
	ChangingClaims []string
}

// changingClaims tell what a caller may do and how they signed in. Any other claim
// may be what tells two tenants apart.
var changingClaims = []string{"scope", "scp", "role", "roles", "groups", "permissions", "entitlements", "realm_access", "resource_access",
	"cognito:groups", "wids", "auth_time", "acr", "amr", "sid", "session_state", "origin_jti", "ipaddr"}

// Required reports whether callers over HTTP must have a token.
func (a Auth) Required() bool { return a.block != nil && !a.None }

// Unset reports the variables and env values that the block needs and does not have.
func (a Auth) Unset() hcl.Diagnostics {
	if a.block == nil {
		return nil
	}
	return unique(a.block.unset())
}

// CheckExposed reports why other machines may not be served with a, which follows
// before. On the first loading, before is the zero value.
func (a Auth) CheckExposed(before Auth) hcl.Diagnostics {
	var at hcl.Range
	if a.block != nil {
		at = a.block.at
	}
	switch {
	case before.Required() && !a.Required():
		return hcl.Diagnostics{mistake(at, "Authentication cannot be dropped",
			"Belay is serving beyond loopback, so a reload must keep a token or oidc block. To do without, restart it.")}
	case a.block == nil:
		return hcl.Diagnostics{mistake(at, "No authentication",
			"Beyond loopback Belay serves only with an auth block. Add one with token or oidc blocks, "+
				"or listen on an address such as 127.0.0.1:8080. auth { none = true } lets in anyone who can reach it.")}
	}
	return nil
}

// Loopback reports whether a host's name or address can only mean this machine.
func Loopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}

// Private reports whether nobody on the network can read or change what u serves.
func Private(u *url.URL) bool { return u.Scheme == "https" || Loopback(u.Hostname()) }

func (l *loader) auth(b *block) {
	a := &l.config.Auth
	if a.block != nil {
		l.fail(b.at, "Duplicate block", "There is an auth block already at %s.", place(a.block.at))
		return
	}
	l.hasLabels(b.kind, b.labels, b.at)
	d := l.decoder(b)
	a.block, a.None = b, d.flag("none", false)
	d.refuseRest("token", "oidc")
	values, claims := map[string]hcl.Range{}, map[string]rawjson.Value{}
	for _, nested := range b.blocks {
		switch {
		case nested.kind == "token" && l.hasLabels(nested.kind, nested.labels, nested.at, "SUBJECT"):
			a.Tokens = append(a.Tokens, l.token(nested, values, claims))
		case nested.kind == "oidc" && a.OIDC != nil:
			l.fail(nested.at, "Duplicate block", "An auth block takes one oidc block.")
		case nested.kind == "oidc":
			a.OIDC = l.oidc(nested)
		}
	}
	switch {
	case a.None && len(b.blocks) > 0:
		l.fail(d.attribute("none").at, "Conflicting attributes", "With none = true no token is checked. Remove it, or the token and oidc blocks.")
	case !a.None && len(b.blocks) == 0 && (!d.has("none") || d.attribute("none").value.IsKnown()):
		l.fail(b.at, "Empty auth", `Add a token "SUBJECT" block or an oidc block, or set none = true.`)
	}
}

// minToken is the length below which a token is likely to be one that can be guessed.
const minToken = 16

// visible is what a header can carry unchanged, with no space.
var visible = regexp.MustCompile(`^[!-~]+$`)

// token decodes a token block. taken holds the places of the values so far, and
// given the claims of each subject.
func (l *loader) token(b *block, taken map[string]hcl.Range, given map[string]rawjson.Value) Token {
	d := l.decoder(b)
	t := Token{Caller: Caller{Subject: b.labels[0]}}
	if t.Subject == "" || t.Subject == LocalSubject || strings.HasPrefix(t.Subject, OIDCPrefix) || sdk.Printable(t.Subject) != t.Subject {
		l.fail(b.at, "Invalid subject", "A token's subject is printable text. It cannot be %q or start with %q, which are other callers.", LocalSubject, OIDCPrefix)
	}
	d.require("value", "value = env.CI_TOKEN")
	value := d.entry("value", "a string")
	switch first, repeated := taken[value.text]; {
	case !value.known:
	case !visible.MatchString(value.text):
		d.invalid("value", "one or more ASCII characters, with no space. If it ends in a newline, use trimspace()")
	case repeated:
		l.fail(value.at, "Duplicate token", "The token at %s has the same value.", place(first))
	case len(value.text) < minToken:
		short := mistake(value.at, "Short token", "A token of fewer than %d characters may be guessed. Make one with: openssl rand -hex 32", minToken)
		short.Severity = hcl.DiagWarning
		l.add(short)
	}
	if value.known {
		t.Value, taken[value.text] = value.text, value.at
	}
	const form = `an object, such as { tenant = "acme" }`
	if claims, ok := d.value("claims", cty.DynamicPseudoType, form); ok && !isObject(claims.Type()) {
		d.invalid("claims", form)
	} else if ok && claims.IsWhollyKnown() {
		t.Claims = toJSON(claims)
	}
	known := t.Claims != "" || !d.has("claims")
	t.Claims = cmp.Or(t.Claims, rawjson.EmptyObject)
	// Connections and handles belong to a subject, so two tenants must not have one.
	if first := given[t.Subject]; known && first != "" && first != t.Claims.Canonical() {
		l.fail(b.at, "Conflicting claims", "Tokens with one subject are one caller, and need the same claims. Give this one a subject of its own.")
	} else if known {
		given[t.Subject] = t.Claims.Canonical()
	}
	d.refuseRest()
	return t
}

func (l *loader) oidc(b *block) *OIDC {
	l.hasLabels(b.kind, b.labels, b.at)
	d := l.decoder(b)
	d.require("issuer", `issuer = "https://login.example.com"`)
	d.require("audience", `audience = "https://belay.example.com/mcp"`)
	issuer, audience := d.privateURL("issuer"), d.entry("audience", "a string")
	if audience.known && audience.text == "" {
		d.invalid("audience", "what the issuer writes in a token's aud claim")
	}
	scopes := d.scopes()
	o := &OIDC{Issuer: issuer, Audience: audience.text, Scopes: scopes, IgnoreClaims: d.claimNames("ignore_claims"), ChangingClaims: d.claimNames("changing_claims")}
	if !d.has("changing_claims") {
		o.ChangingClaims = changingClaims
	}
	d.refuseRest()
	return o
}

// claimNames reads a list of claims that are not to tell callers apart.
func (d *decoder) claimNames(name string) []string {
	entries, _ := d.names(name)
	for _, e := range entries {
		if e.text == "iss" {
			d.fail(e.at, "Invalid value", "%s cannot hold iss: two issuers may give one sub to different callers.", name)
		}
	}
	return texts(entries)
}

// require reports an attribute that is missing.
func (d *decoder) require(name, example string) {
	if !d.has(name) {
		d.fail(d.at, "Missing attribute", "This block needs %s, as in %s.", name, example)
	}
}
