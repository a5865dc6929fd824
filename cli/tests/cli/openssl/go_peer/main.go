// Command go_peer writes seeded chains, sound and unsound, and prints which of them Go's crypto/x509 accepts.
//
// Usage: go_peer SEED COUNT PURPOSE
//
// It writes roots.pem, intermediates.pem and leaves/N.pem. Each chain has names of its own, so all share the two bundles.
package main

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/rand"
	"os"
	"strconv"
	"time"
)

var random *rand.Rand

func main() {
	random = rand.New(rand.NewSource(int64(must(strconv.Atoi(os.Args[1])))))
	usages := map[string]x509.ExtKeyUsage{
		"any": x509.ExtKeyUsageAny, "server": x509.ExtKeyUsageServerAuth, "client": x509.ExtKeyUsageClientAuth,
	}
	keys := newKeys()
	var roots, intermediates []byte
	refusals := map[string]string{}
	check(os.MkdirAll("leaves", 0o700))
	for number := range must(strconv.Atoi(os.Args[2])) {
		chain := newChain(number, keys)
		file := fmt.Sprintf("leaves/%d.pem", number)
		check(os.WriteFile(file, toPEM(chain.leaf), 0o600))
		roots = append(roots, toPEM(chain.roots...)...)
		intermediates = append(intermediates, toPEM(chain.intermediates...)...)
		refusals[file] = ""
		if err := verify(chain, usages[os.Args[3]]); err != nil {
			refusals[file] = err.Error()
		}
	}
	check(os.WriteFile("roots.pem", roots, 0o600))
	check(os.WriteFile("intermediates.pem", intermediates, 0o600))
	check(json.NewEncoder(os.Stdout).Encode(refusals))
}

func verify(chain chain, usage x509.ExtKeyUsage) error {
	leaf, err := x509.ParseCertificate(chain.leaf)
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{
		Roots:         x509.NewCertPool(),
		Intermediates: x509.NewCertPool(),
		CurrentTime:   time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsages:     []x509.ExtKeyUsage{usage},
	}
	options.Roots.AppendCertsFromPEM(toPEM(chain.roots...))
	options.Intermediates.AppendCertsFromPEM(toPEM(chain.intermediates...))
	_, err = leaf.Verify(options)
	return err
}

func toPEM(certificates ...[]byte) (text []byte) {
	for _, der := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return text
}

func chance(percent int) bool { return random.Intn(100) < percent }

func pick[T any](choices ...T) T { return choices[random.Intn(len(choices))] }

// several joins between least and most results of one.
func several(least, most int, one func() []byte) (joined []byte) {
	for range least + random.Intn(most-least+1) {
		joined = append(joined, one()...)
	}
	return joined
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
