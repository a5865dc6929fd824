package main

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"slices"
)

// A theme says what varies in a chain. The rest stays sound, so that one fault seldom hides another.
type theme int

const (
	constraints theme = iota
	policies
	namesakes
	damagedExtensions
	damagedLeaf
	everything
)

type chain struct {
	leaf                 []byte
	roots, intermediates [][]byte
}

type party struct {
	name string
	key  crypto.Signer
}

func (t theme) has(feature theme) bool { return t == feature || t == everything && chance(30) }

func newKeys() (keys []crypto.Signer) {
	for range 8 {
		seed := make([]byte, 32)
		random.Read(seed)
		keys = append(keys, ed25519.NewKeyFromSeed(seed), must(ecdsa.ParseRawPrivateKey(elliptic.P256(), seed)))
	}
	return keys
}

func newChain(number int, keys []crypto.Signer) (made chain) {
	t := pick(constraints, constraints, policies, namesakes, damagedExtensions, damagedLeaf, everything)
	newParty := func(level int) party {
		if t.has(namesakes) || t == policies && chance(30) {
			level = random.Intn(2)
		}
		return party{fmt.Sprintf("chain %d ca %d", number, level), pick(keys...)}
	}
	cas := []party{newParty(0)}
	made.roots = append(made.roots, t.certificate(cas[0], cas[0], true))
	for level := range pick(0, 1, 1, 2, 3) {
		cas = append(cas, newParty(level+1))
		made.intermediates = append(made.intermediates, t.certificate(cas[level+1], cas[level], true))
	}
	leaf := party{fmt.Sprintf("chain %d leaf", number), pick(keys...)}
	if t == namesakes && chance(15) {
		leaf = pick(cas...)
	}
	made.leaf = t.certificate(leaf, cas[len(cas)-1], false)
	// Impostors, second issues, cross-signatures and loops.
	for extras := 0; extras < 3 && t.has(namesakes) && chance(70); extras++ {
		subject := pick(newParty(0), pick(cas...))
		cas = append(cas, subject)
		bundle := pick(&made.roots, &made.intermediates, &made.intermediates)
		*bundle = append(*bundle, t.certificate(subject, pick(cas...), true))
	}
	if t == namesakes && chance(10) {
		made.roots[0] = pick(made.leaf, t.certificate(newParty(0), newParty(0), true))
	}
	return made
}

func (t theme) certificate(subject, issuer party, isCA bool) []byte {
	algorithm, hash := sequence(oid(1, 3, 101, 112)), crypto.Hash(0)
	if _, isECDSA := issuer.key.(*ecdsa.PrivateKey); isECDSA {
		algorithm, hash = sequence(oid(1, 2, 840, 10045, 4, 3, 2)), crypto.SHA256
	}
	version, from, until := 2, "200101000000Z", "400101000000Z"
	if t.has(namesakes) && chance(12) {
		version, from, until = pick(0, 2, 2), pick(from, from, "300101000001Z"), pick(until, "291231235959Z", "300101000000Z")
	}
	nameType := byte(0x0c)
	if t == damagedLeaf && !isCA {
		nameType = pick[byte](0x0c, 0x0c, 0x0c, 0x12, 0x13, 0x14, 0x16, 0x1a, 0x1c, 0x1e)
	}
	fields := slices.Concat(
		field(0xa0, integer(version)),
		integer(1+random.Intn(1<<30)),
		algorithm,
		name(0x0c, issuer.name),
		sequence(field(0x17, []byte(from)), field(0x17, []byte(until))),
		name(nameType, subject.name),
		must(x509.MarshalPKIXPublicKey(subject.key.Public())),
		field(0xa3, sequence(t.extensions(subject, issuer, isCA)...)),
	)
	if t == damagedLeaf && !isCA && chance(70) {
		fields[random.Intn(len(fields))] ^= 1 << random.Intn(8)
	}
	message := sequence(fields)
	toSign := message
	if hash != 0 {
		digest := sha256.Sum256(message)
		toSign = digest[:]
	}
	return sequence(message, algorithm, field(0x03, []byte{0}, must(issuer.key.Sign(nil, toSign, hash))))
}

func name(stringType byte, commonName string) []byte {
	return sequence(field(0x31, sequence(oid(2, 5, 4, 3), field(stringType, []byte(commonName)))))
}

func field(tag byte, content ...[]byte) []byte {
	encoded := must(asn1.Marshal(slices.Concat(content...)))
	encoded[0] = tag
	return encoded
}

func sequence(content ...[]byte) []byte { return field(0x30, content...) }

func integer(value int) []byte { return must(asn1.Marshal(value)) }

func oid(arcs ...int) []byte { return must(asn1.Marshal(asn1.ObjectIdentifier(arcs))) }
