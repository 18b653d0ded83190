package drift

import (
	"fmt"
	"strconv"
	"strings"
	"text/scanner"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// parser reads the part of HCL that format writes. The HCL library would compose
// Unicode and lose the digits of numbers, and so change what was locked.
type parser struct {
	scanner scanner.Scanner
	token   rune
	// err is the first mistake. After it, every token is the end of the file.
	err error
}

func parseLock(path, text string) (lockFile, error) {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return nil, fmt.Errorf("%s is UTF-16: save it as UTF-8", path)
	}
	p := new(parser)
	p.scanner.Init(strings.NewReader(text))
	p.scanner.Filename = path
	p.scanner.Error = func(_ *scanner.Scanner, message string) { p.fail("%s", message) }
	p.next()
	p.expect("version", "=")
	if version := p.scanner.TokenText(); !p.accept(lockVersion) {
		p.fail("the version is %s, and this Belay reads version %s", display(version), lockVersion)
	}
	lock := lockFile{}
	for p.token != scanner.EOF {
		p.expect("agent")
		agent := p.text()
		if lock[agent] != nil {
			p.fail("agent %s stands twice", display(agent))
		}
		lock[agent] = agentLock{}
		for p.expect("{"); p.before("}"); {
			p.server(lock[agent])
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	return lock, nil
}

func (p *parser) server(into agentLock) {
	add := func(o offer) {
		if into[o.subject].Exists() {
			p.fail("%s cannot stand twice", o.subject)
		} else if err := rawjson.Check(o.definition); err != nil {
			p.fail("%s: %s", o.subject, reveal(err.Error()))
		} else if !o.definition.IsObject() {
			p.fail("%s must be an object", o.subject)
		}
		into[o.subject] = o.canonical()
	}
	p.expect("server")
	server := p.text()
	p.expect("{", "instructions", "=")
	add(instructionsOffer(server, p.text()))
	for p.expect("tools", "=", "{"); p.before("}"); {
		add(offer{subject{server, p.key()}, p.value(0)})
	}
	p.expect("}")
}

func (p *parser) value(depth int) rawjson.Value {
	switch word := p.scanner.TokenText(); {
	case depth > rawjson.MaxDepth:
		p.fail("%v", rawjson.ErrTooDeep)
		return rawjson.Null
	case p.accept("{"):
		var object rawjson.Object
		for p.before("}") {
			object.Add(p.key(), p.value(depth+1))
		}
		return object.Value()
	case p.accept("["):
		var elements []rawjson.Value
		for ; p.before("]"); p.accept(",") {
			elements = append(elements, p.value(depth+1))
		}
		return rawjson.Array(elements...)
	case p.accept("-"):
		return "-" + p.value(depth+1)
	case p.token == scanner.Int, p.token == scanner.Float, word == "true", word == "false", word == "null":
		p.next()
		return rawjson.Value(word)
	default:
		return rawjson.String(p.text())
	}
}

// key reads the name of a member, and its equals sign.
func (p *parser) key() string {
	key := p.scanner.TokenText()
	if p.token == scanner.Ident {
		p.next()
	} else {
		key = p.literal()
	}
	p.expect("=")
	return key
}

// text reads a string, or several that are joined.
func (p *parser) text() string {
	if !p.accept("join") {
		return p.literal()
	}
	var text strings.Builder
	for p.expect("(", `""`, ",", "["); p.before("]"); p.accept(",") {
		text.WriteString(p.literal())
	}
	p.expect(")")
	return text.String()
}

func (p *parser) literal() string {
	text, err := strconv.Unquote(strings.ReplaceAll(strings.ReplaceAll(p.scanner.TokenText(), "$${", "${"), "%%{", "%{"))
	if p.token != scanner.String || err != nil {
		p.unexpected("a string")
	}
	p.next()
	return text
}

// before reports whether more comes before a closing bracket, and else reads it.
func (p *parser) before(bracket string) bool {
	if p.token == scanner.EOF {
		p.unexpected(bracket)
	}
	return p.err == nil && !p.accept(bracket)
}

func (p *parser) accept(token string) bool {
	found := p.err == nil && p.scanner.TokenText() == token
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(tokens ...string) {
	for _, token := range tokens {
		if !p.accept(token) {
			p.unexpected(token)
		}
	}
}

func (p *parser) next() {
	for p.token = p.scanner.Scan(); p.token == '#'; p.token = p.scanner.Scan() {
		for r := p.token; r != '\n' && r != scanner.EOF; {
			r = p.scanner.Next()
		}
	}
	if p.err != nil {
		p.token = scanner.EOF
	}
}

func (p *parser) unexpected(wanted string) {
	found := "the end of the file"
	if p.token != scanner.EOF {
		found = reveal(clip(p.scanner.TokenText()))
	}
	p.fail("expected %s, found %s", wanted, found)
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("%s:%d: %s", p.scanner.Filename, p.scanner.Pos().Line, fmt.Sprintf(format, args...))
	}
	p.token = scanner.EOF
}
