package redact

import (
	"errors"
	"iter"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

// pattern is a regular expression, with what is true of all its matches. Package
// regexp reads some tens of megabytes a second, so it is shown only the stretches
// of a text in which a match could lie.
type pattern struct {
	regexp *regexp.Regexp
	// A match has only these bytes, and at least so many.
	alphabet [256]bool
	shortest int
	// It holds this text, in any case if fold is set.
	literal string
	fold    bool
}

// newPattern never quotes the expression in its error, since it may be a secret itself.
func newPattern(expression string) (*pattern, error) {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, errors.New(string(bad.Code))
	}
	p := new(pattern)
	if p.regexp, err = regexp.Compile(expression); err != nil {
		return nil, errors.New("it cannot be compiled")
	}
	if p.shortest = p.study(tree, true); p.shortest == 0 {
		return nil, errors.New("it can match the empty text")
	}
	return p, nil
}

// study learns from a part of the expression, and returns its least length.
func (p *pattern) study(re *syntax.Regexp, required bool) int {
	switch re.Op {
	case syntax.OpLiteral:
		p.studyLiteral(re, required)
		return len(re.Rune)
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			p.admit(re.Rune[i], re.Rune[i+1])
		}
		return 1
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		p.admit(0, '\n'-1)
		p.admit('\n'+1, unicode.MaxRune)
		p.alphabet['\n'] = p.alphabet['\n'] || re.Op == syntax.OpAnyChar
		return 1
	case syntax.OpStar, syntax.OpQuest:
		p.study(re.Sub[0], false)
		return 0
	case syntax.OpRepeat:
		return re.Min * p.study(re.Sub[0], required && re.Min > 0)
	case syntax.OpAlternate:
		least := p.study(re.Sub[0], false)
		for _, sub := range re.Sub[1:] {
			least = min(least, p.study(sub, false))
		}
		return least
	}
	sum := 0 // a sequence, a group, `+`, or an assertion, which has no parts
	for _, sub := range re.Sub {
		sum += p.study(sub, required)
	}
	return sum
}

func (p *pattern) studyLiteral(re *syntax.Regexp, required bool) {
	fold := re.Flags&syntax.FoldCase != 0
	for _, r := range re.Rune {
		p.admit(r, r)
		for other := unicode.SimpleFold(r); fold && other != r; other = unicode.SimpleFold(other) {
			p.admit(other, other)
		}
		required = required && r < utf8.RuneSelf
	}
	if required && len(re.Rune) > len(p.literal) {
		if p.literal, p.fold = string(re.Rune), fold; fold {
			p.literal = strings.ToLower(p.literal)
		}
	}
}

// admit adds characters to the alphabet. One beyond ASCII admits all such bytes.
func (p *pattern) admit(lo, hi rune) {
	if hi >= utf8.RuneSelf {
		lo, hi = min(lo, utf8.RuneSelf), 0xff
	}
	for b := lo; b <= hi; b++ {
		p.alphabet[b] = true
	}
}

func (p *pattern) hasLiteral(text string) bool {
	if !p.fold {
		return strings.Contains(text, p.literal)
	}
	// The long s is the one letter that folds to ASCII and does not lower to it.
	return strings.Contains(strings.ToLower(text), p.literal) || strings.Contains(text, "ſ")
}

// stretches yields the bounds of each run of the alphabet that could hold a match.
func (p *pattern) stretches(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if len(text) < p.shortest || !p.hasLiteral(text) {
			return
		}
		// A run that is long enough covers one of these offsets.
		for i := p.shortest - 1; i < len(text); i += p.shortest {
			if !p.alphabet[text[i]] {
				continue
			}
			from := i
			for from > 0 && p.alphabet[text[from-1]] {
				from--
			}
			for i < len(text) && p.alphabet[text[i]] {
				i++
			}
			if i-from >= p.shortest && p.hasLiteral(text[from:i]) && !yield(from, i) {
				return
			}
		}
	}
}

// find appends an edit for each match.
func (p *pattern) find(edits []edit, text string) []edit {
	for from, to := range p.stretches(text) {
		// With its neighbours, which cannot match, ^, $ and \b mean what they did.
		from, to = max(from-1, 0), min(to+1, len(text))
		for _, match := range p.regexp.FindAllStringIndex(text[from:to], -1) {
			edits = append(edits, edit{from + match[0], from + match[1], mask})
		}
	}
	return edits
}

func (s *secrets) matches(text string) []edit {
	var edits []edit
	for _, p := range s.patterns {
		edits = p.find(edits, text)
	}
	return edits
}
