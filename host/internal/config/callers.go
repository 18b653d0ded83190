package config

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Callers says who may use an agent, and is nil when every caller may. An entry
// is a subject, or an object of claims that a caller must have.
type Callers []rawjson.Value

// Allow reports whether any entry fits the caller. The local caller has the
// configuration in hand, so nothing is kept from it.
func (c Callers) Allow(caller Caller) bool {
	return c == nil || caller.Subject == LocalSubject || slices.ContainsFunc(c, func(entry rawjson.Value) bool {
		if entry.IsString() {
			return entry.Text() == caller.Subject
		}
		return fits(caller.Claims, entry)
	})
}

// fits reports whether claims have every member of want.
func fits(claims, want rawjson.Value) bool {
	for name, value := range want.Members() {
		claim := claims.Get(name)
		switch {
		case value.IsObject() && fits(claim, value):
		case (name == "scope" || name == "scp") && slices.Contains(strings.Fields(claim.Text()), value.Text()):
		case same(claim, value), slices.ContainsFunc(slices.Collect(claim.Elements()), func(e rawjson.Value) bool { return same(e, value) }):
		default:
			return false
		}
	}
	return true
}

func same(a, b rawjson.Value) bool {
	return a == b || (a.IsString() && b.IsString() && a.Text() == b.Text())
}

func (l *loader) callers(d *decoder) Callers {
	const form = `a list of subjects and of objects of claims, such as ["ci", { groups = "support" }]`
	n := d.attribute("callers")
	d.refuseNull(n)
	value, known := d.value("callers", cty.DynamicPseudoType, form)
	if n == nil {
		return nil
	}
	auth, callers := l.config.Auth, Callers{} // never nil, which would allow every caller
	if !auth.Required() {
		l.fail(n.nameAt(), "No authentication", "callers needs an auth block with token or oidc blocks, or it would keep nobody out.")
	}
	if !known || !value.IsWhollyKnown() {
		return callers
	}
	if !value.CanIterateElements() || isObject(value.Type()) {
		d.invalid("callers", form)
		return callers
	}
	var subjects []string
	for _, t := range auth.Tokens {
		subjects = append(subjects, t.Subject)
	}
	for i, element := range value.AsValueSlice() {
		part, written := n.find([]string{strconv.Itoa(i)}), toJSON(element)
		switch subject := written.Text(); {
		case !written.IsString() && !isPattern(written):
			l.fail(part.valueAt, "Invalid value", `An entry is a subject, or an object with one value for each claim, such as { groups = "support" }. `+
				"For another value, add another entry.")
		case !written.IsString(), !auth.Required(), subject == LocalSubject, slices.Contains(subjects, subject):
		case auth.OIDC == nil || !strings.HasPrefix(subject, OIDCPrefix):
			l.fail(part.valueAt, "Unknown caller", `No token has the subject %v. One who signs in by the oidc block is written "%sSUB".`,
				entry{text: subject, secret: part.secret}, OIDCPrefix)
		}
		callers = append(callers, written)
	}
	return callers
}

// isPattern reports whether v is an object that asks for something at every depth.
func isPattern(v rawjson.Value) bool {
	for _, member := range v.Members() {
		if member.IsArray() || member == rawjson.Null || (member.IsObject() && !isPattern(member)) {
			return false
		}
	}
	return v.IsObject() && v != rawjson.EmptyObject
}
