package config

import (
	"errors"
	"regexp"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// cty writes a number out in full to compare or print it, so 1e99999999 would
// take minutes. These limits are a little past those of a float64.
const (
	maxBinaryExponent = 1100
	maxNumberLength   = 400
)

var errNumber = errors.New("a number is too large, too small or too long")

func parseNumber(text string) (cty.Value, error) {
	if len(text) > maxNumberLength {
		return cty.NilVal, errNumber
	}
	number, err := cty.ParseNumberVal(text)
	if err != nil {
		return cty.NilVal, errNumber
	}
	return number, checkNumbers(number)
}

// checkNumbers returns errNumber if a number at any depth is out of range.
func checkNumbers(value cty.Value) error {
	switch {
	case !value.IsKnown() || value.IsNull():
	case value.Type() == cty.Number:
		number := value.AsBigFloat()
		if exponent := number.MantExp(nil); number.IsInf() || max(exponent, -exponent) > maxBinaryExponent {
			return errNumber
		}
	case value.CanIterateElements():
		for _, element := range value.Elements() {
			if err := checkNumbers(element); err != nil {
				return err
			}
		}
	}
	return nil
}

// guarded returns f with a check of its arguments before it, and of the numbers
// in its result after it.
func guarded(f function.Function, check func([]cty.Value) error) function.Function {
	return function.New(&function.Spec{
		Params:   f.Params(),
		VarParam: f.VarParam(),
		Type: func(args []cty.Value) (cty.Type, error) {
			return cty.DynamicPseudoType, check(args)
		},
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			value, err := f.Call(args)
			if err != nil {
				return cty.NilVal, err
			}
			return value, checkNumbers(value)
		},
	})
}

// bounded keeps f from numbers out of range, which HCL also makes of strings.
func bounded(f function.Function) function.Function {
	return guarded(f, func(args []cty.Value) error { return checkNumbers(cty.TupleVal(args)) })
}

func boundedOperation(op *hclsyntax.Operation) *hclsyntax.Operation {
	if op.Impl.Params()[0].Type != cty.Number {
		return op
	}
	return &hclsyntax.Operation{Impl: bounded(op.Impl), Type: op.Type}
}

var numericVerb = regexp.MustCompile(`%[^a-zA-Z%]*[bdoxXeEfgG]`)

// checkFormat is the guard of format, which turns strings into numbers itself.
func checkFormat(args []cty.Value) error {
	if !args[0].IsKnown() || !numericVerb.MatchString(args[0].AsString()) {
		return nil
	}
	for text := range scalars(cty.TupleVal(args[1:])) {
		if number, err := cty.ParseNumberVal(text); err == nil && checkNumbers(number) != nil {
			return errNumber
		}
	}
	return nil
}
