package main

import (
	"crypto/x509"
	"net"
	"slices"
)

var isTrue = []byte{0x01, 0x01, 0xff}

func (t theme) extensions(subject, issuer party, isCA bool) (all [][]byte) {
	isDamaged := t.has(damagedExtensions) && chance(60)
	// add includes an extension in so many percent of the cases in which its feature is on.
	add := func(feature theme, percent int, id []byte, value []byte) {
		if percent < 100 && !(t.has(feature) && chance(percent) || isDamaged && chance(12)) {
			return
		}
		var critical []byte
		if t != damagedLeaf && chance(5) {
			critical = isTrue
		}
		if isDamaged && chance(30) {
			value = damage(value)
		}
		all = append(all, sequence(id, critical, field(0x04, value)))
	}
	standard := func(number int) []byte { return oid(2, 5, 29, number) }
	if isCA && !(t.has(namesakes) && chance(3)) {
		var limit []byte
		if t.has(namesakes) && chance(20) {
			limit = integer(random.Intn(3))
		}
		add(t, 100, standard(19), sequence(isTrue, limit))
	}
	add(namesakes, 15, standard(15), field(0x03, pick([]byte{1, 6}, []byte{1, 6}, []byte{7, 0x80}, []byte{0}, []byte{7, 0, 0x80})))
	add(namesakes, 20, standard(37), sequence(several(0, 3, usage)))
	add(namesakes, 50, standard(14), field(0x04, keyIdentifier(subject)))
	add(namesakes, 50, standard(35), sequence(field(0x80, keyIdentifier(issuer))))
	add(damagedLeaf, 20, standard(31), sequence(sequence(field(0xa0, field(0xa0, field(0x86, []byte("http://a.test/crl")))))))
	add(damagedLeaf, 20, oid(1, 3, 6, 1, 5, 5, 7, 1, 1), sequence(sequence(usage(), field(0x86, []byte("http://a.test")))))
	add(namesakes, 5, oid(1, 2, 3, 4), integer(1))
	form := pick(host, host, mailbox, uri, address)
	if isCA {
		add(pick(constraints, namesakes), 25, standard(17), sequence(form()))
		add(constraints, 60, standard(30), sequence(subtrees(0xa0), subtrees(0xa1)))
	} else {
		add(pick(constraints, t), 99, standard(17), sequence(several(1, 2, form)))
	}
	add(policies, 90, standard(32), sequence(policyList()))
	add(policies, 35, standard(33), sequence(several(1, 3, func() []byte { return sequence(policy(), policy()) })))
	add(policies, 55, standard(36), sequence(several(0, 1, count(0x80)), several(0, 1, count(0x81))))
	add(policies, 25, standard(54), count(0x02)())
	if isDamaged && len(all) > 0 && chance(3) {
		all = append(all, pick(all...))
	}
	return all
}

func damage(value []byte) []byte {
	at := random.Intn(len(value))
	switch random.Intn(6) {
	case 0:
		return value[:at]
	case 1:
		return append(value, 0x05, 0x00)
	case 2:
		return pick(sequence(), integer(0), sequence(sequence()), slices.Concat(value[:1], []byte{0x81}, value[1:]))
	case 3:
		value[at] = pick[byte](0, 1, 0x30, 0x7f, 0x80, 0xa0, 0xa1, 0xff)
	default:
		value[at] ^= 1 << random.Intn(8)
	}
	return value
}

func usage() []byte {
	return pick(oid(1, 3, 6, 1, 5, 5, 7, 3, 1), oid(1, 3, 6, 1, 5, 5, 7, 3, 2), oid(2, 5, 29, 37, 0), oid(1, 2, 3))
}

func keyIdentifier(of party) []byte {
	key := must(x509.MarshalPKIXPublicKey(of.key.Public()))
	return pick(key[len(key)-8:], key[len(key)-8:], []byte{1}, nil)
}

func policy() []byte {
	if chance(5) {
		return oid(2, 5, 29, 32, 0)
	}
	return oid(1, 2, random.Intn(3))
}

func policyList() (list []byte) {
	for _, id := range [][]byte{oid(2, 5, 29, 32, 0), oid(1, 2, 0), oid(1, 2, 1), oid(1, 2, 2)} {
		if chance(45) {
			list = append(list, sequence(id)...)
		}
	}
	return list
}

func count(tag byte) func() []byte {
	return func() []byte { return field(tag, []byte{pick[byte](0, 0, 0, 1, 1, 2, 3, 0xff)}) }
}

// usually picks one of the odd choices once in a while.
func usually(sound string, odd ...string) string {
	if chance(8) {
		return pick(odd...)
	}
	return sound
}

func domain() string {
	sound := pick("test", "a.test", "a.test", "A.Test", "b.a.test", "c.b.a.test", "ba.test", "b-a.test", "*.a.test", "*.test")
	return usually(sound, "", ".", "a.test.", "a..test", ".a.test", "a b.test", "é.test", "*", "*b.a.test", "10.0.0.1", "a_b.test")
}

func host() []byte { return field(0x82, []byte(domain())) }

func mailbox() []byte {
	local := usually(pick("me@", "Me@", "you@"), "", "@", `"me"@`, `"m e"@`, `m\e@`, ".me@", "m..e@", "me@me@", `"me@`, "m e@", `""@`)
	return field(0x81, []byte(local+domain()))
}

func uri() []byte {
	start := usually(pick("https://", "spiffe://"), "", "//", "///", "urn:", "://", "1a://", "https:/", "https://u:p@", "https://u u@", "a://%zz@")
	authority := usually(domain(), "[::1]", "[1.2.3.4]", "[fe80::1%25e]", "[::1", "a[.test", "a].test", "%41.test", "a%25.test", "a|b.test")
	end := usually(pick("", "/", "/a?b#c", ":443/"), ":", ":x", ":1:2", "/%zz", "?%zz", "#%z", "/a b", "/\x01", "#\x01")
	return field(0x86, []byte(start+authority+end))
}

func addressBytes() []byte {
	text := pick("10.0.0.0", "10.0.0.0", "10.0.0.1", "10.0.1.5", "10.128.0.1", "9.0.0.0", "fd00::", "fd00::1", "fd80::1")
	if short := net.ParseIP(text).To4(); short != nil && chance(90) {
		return short
	}
	return net.ParseIP(text)
}

func address() []byte { return field(0x87, []byte(usually(string(addressBytes()), "", "12345"))) }

func subtrees(tag byte) []byte {
	if chance(35) {
		return pick(nil, nil, field(tag))
	}
	return field(tag, several(1, 4, func() []byte { return sequence(constraint()) }))
}

func constraint() []byte {
	suffix := []byte(pick("", "", "", ".") + domain())
	start := addressBytes()
	mask := net.CIDRMask(pick(0, 8, 9, 24, 8*len(start)-8, 8*len(start)), 8*len(start))
	if chance(3) {
		mask = pick(slices.Concat(mask[1:], []byte{1}), mask[1:])
	}
	network := field(0x87, start, mask)
	return pick(field(0x82, suffix), field(0x82, suffix), field(0x81, suffix), mailbox(), field(0x86, suffix),
		network, network, field(0xa4, name(0x0c, "elsewhere")))
}
