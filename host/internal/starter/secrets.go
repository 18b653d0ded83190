package starter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// mask stands for each byte of a reference while secrets are looked for.
const mask = "\x00"

const secretWords = `token|secret|pass(word|wd|phrase)?|pwd|key|auth|credential|cookie|session|signature|bearer|webhook`

// The patterns are compiled when needed, since every plugin process starts
// from this binary.
type patterns struct {
	// reference is a client's ${kind:name:-default}.
	reference, identifier *regexp.Regexp
	// These read a command line.
	word, quoted, flag *regexp.Regexp
	// secret and harmless are for names.
	secret, harmless *regexp.Regexp
	// These are the forms of a value. named is NAME=… or Name: …, and mention is a
	// secret named inside a line of shell, JSON or a connection string.
	token, run, file, url, named, scheme, mention *regexp.Regexp
}

func compilePatterns() *patterns {
	return &patterns{
		reference:  regexp.MustCompile(`\$\{(env:|input:|config:|command:|workspaceFolder:)?([\w.-]+|/)(:-[^{}]*)?\}`),
		identifier: regexp.MustCompile(`^[A-Za-z_]\w*$`),
		word:       regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`),
		quoted:     regexp.MustCompile(`"([^"]*)"|'([^']*)'`),
		flag:       regexp.MustCompile(`^--?[A-Za-z][\w-]*$`),

		secret:   regexp.MustCompile(`(?i)` + secretWords + `|(^|[^a-z])(pat|pw|dsn|sig|jwt)$`),
		harmless: regexp.MustCompile(`(?i)^--no-|(file|path|dir|mode|type|max.tokens)$`),
		token:    regexp.MustCompile(`\b(sk-|[sr]k_(live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ|ntn_|hf_)[\w-]{6}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`),
		run:      regexp.MustCompile(`[A-Za-z0-9]+`),
		file:     regexp.MustCompile(`^(\x00*|\.\.?|~|[A-Za-z]:)[/\\][^=+]*$`),
		url:      regexp.MustCompile(`(?s)^[A-Za-z\x00][\w+.:\x00-]*://(?:([^/?#:]*:)?([^/?#]*)@)?[^/?#;@\s]*(/[^?#;@\s]*)?([?#;]\S*)?$`),
		named:    regexp.MustCompile(`^(-*[A-Za-z_][\w.-]*)(=|: *)`),
		scheme:   regexp.MustCompile(`(?i)^(bearer|basic|token) +`),
		mention:  regexp.MustCompile(`(?i)(` + secretWords + `)[\w-]*\\?["']?\s*[=:][\s"']*[^\x00\s"']|--[\w-]*(` + secretWords + `)\s+[^\x00\s-]|://[^\s:]*:\S+@|bearer\s+[^\x00\s]`),
	}
}

// A secret is a part of a value that does not belong in a definition.
type secret struct {
	start, end int
	// name is for its variable, and what tells the user which part it is.
	name, what string
}

// secrets finds the secrets in a value, in order. Where the end of one cannot
// be told, all the rest of the value counts.
func (p *patterns) secrets(at place, text string) []secret {
	named := p.secret.MatchString(at.name) && !p.harmless.MatchString(at.name)
	if scheme := p.scheme.FindString(text); scheme != "" {
		found := p.secrets(place{name: "token"}, text[len(scheme):])
		return within(found, len(scheme), "what follows "+strings.TrimSpace(scheme))
	}
	switch {
	case strings.Trim(text, mask+" :") == "" || text == "true" || text == "false":
		return nil
	case named && p.file.MatchString(text) && !p.random(text) && strings.Contains(text, "."):
		return nil // the name of a file that holds the secret
	case named:
	case p.url.MatchString(text):
		return p.urlSecrets(text)
	case p.file.MatchString(text) && !strings.Contains(text, " -") && !p.token.MatchString(text) && (!at.setting || !p.random(text) || strings.Contains(text, ".")):
		return nil
	default:
		if m := p.named.FindStringSubmatch(text); m != nil && !at.setting && !p.random(m[1]) && !strings.HasPrefix(text[len(m[1]):], "://") {
			// NAME=value for docker is a variable, and --flag=value is a flag.
			inner := place{name: m[1], setting: m[2] == "=" && m[1] == strings.ToUpper(m[1])}
			return within(p.secrets(inner, text[len(m[0]):]), len(m[0]), "what follows "+strings.TrimSpace(m[0]))
		}
		if !p.random(text) && !p.mention.MatchString(text) && (!at.setting || p.plain(text)) {
			return nil
		}
	}
	return []secret{{0, len(text), at.name, ""}}
}

// within moves secrets that were found in the end of a value to their place in it.
func within(found []secret, offset int, what string) []secret {
	for i, s := range found {
		found[i] = secret{s.start + offset, s.end + offset, s.name, cmp.Or(s.what, what)}
	}
	return found
}

func (p *patterns) urlSecrets(text string) (found []secret) {
	m := p.url.FindStringSubmatchIndex(text)
	add := func(start, end int, name, what string) {
		if strings.Trim(text[start:end], mask) != "" {
			found = append(found, secret{start, end, name, what})
		}
	}
	if user := m[2] >= 0; user && p.random(text[m[2]:m[3]]) {
		add(m[2], m[5], "credentials", "the user and password")
	} else if user || m[4] >= 0 && p.random(text[m[4]:m[5]]) {
		add(m[4], m[5], "password", "the password")
	}
	if m[6] >= 0 {
		at := m[6]
		for segment := range strings.SplitSeq(text[m[6]:m[7]], "/") {
			if p.random(segment) {
				add(at, m[7], "path", "the path from its first random part")
				break
			}
			at += len(segment) + 1
		}
	}
	if m[8] >= 0 {
		at := m[8] + 1
		for pair := range strings.SplitSeq(text[at:], "&") {
			name, value, ok := strings.Cut(pair, "=")
			switch {
			case p.random(name):
				add(at, at+len(pair), "query", "the random part of the query")
			case ok && (p.secret.MatchString(name) || !p.plain(value) || p.mention.MatchString(value)):
				add(at+len(name)+1, at+len(pair), name, "the value of "+name)
			}
			at += len(pair) + 1
		}
	}
	return found
}

// random reports whether text holds what looks like a generated key.
func (p *patterns) random(text string) bool {
	text, _, _ = strings.Cut(text, "@sha256:") // an image's digest is public
	return p.token.MatchString(text) || slices.ContainsFunc(p.run.FindAllString(text, -1), func(run string) bool {
		return len(run) >= 32 || len(run) >= 16 && strings.ContainsAny(run, "0123456789")
	})
}

// plain reports whether text is only words and small numbers, like us-east-1.
func (p *patterns) plain(text string) bool {
	return !p.random(text) && !slices.ContainsFunc(p.run.FindAllString(text, -1), func(run string) bool {
		return len(run) >= 16 || len(run) > 5 && strings.ContainsAny(run, "0123456789")
	})
}
