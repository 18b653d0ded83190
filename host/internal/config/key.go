package config

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"

	"github.com/go-jose/go-jose/v4"
)

var curveAlgorithms = map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384, 521: jose.ES512}

// SigningKey returns the first private key in PEM text, with its algorithm.
func SigningKey(text string) (jose.SigningKey, error) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
		switch block.Type {
		case "RSA PRIVATE KEY":
			key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
		case "EC PRIVATE KEY":
			key, err = x509.ParseECPrivateKey(block.Bytes)
		}
		if err != nil {
			continue
		}
		var algorithm jose.SignatureAlgorithm
		switch key := key.(type) {
		case *rsa.PrivateKey:
			algorithm = jose.RS256
		case *ecdsa.PrivateKey:
			algorithm = curveAlgorithms[key.Params().BitSize]
		case ed25519.PrivateKey:
			algorithm = jose.EdDSA
		}
		if algorithm != "" {
			return jose.SigningKey{Algorithm: algorithm, Key: key}, nil
		}
	}
	return jose.SigningKey{}, errors.New("it holds no key that can sign")
}
