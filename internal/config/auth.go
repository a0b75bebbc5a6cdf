package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/internal/charset"
)

// The secret is no key of its own, so that no configuration file can hold it
// and [Config.Settings] cannot show it.
const (
	hashSecretVariable = "HOLONOMY_HASH_SECRET"
	minHashSecretBytes = 16
)

// Verifies reports whether tokens are to be verified.
func (a Auth) Verifies() bool { return a.Issuer.Value != "" || a.JWKSURL != "" }

// Check refuses settings that would have no effect.
func (a Auth) Check() error {
	noIssuer := errors.New("there is no issuer to log in to; set auth.issuer, or remove the setting")
	noVerifier := errors.New("nothing verifies tokens; set auth.issuer or auth.jwks_url, or remove the setting")
	hasIssuer := a.Issuer.Value != ""
	switch {
	case !hasIssuer && a.ClientID.Value != "":
		return a.ClientID.Invalid(noIssuer)
	case !hasIssuer && a.clientSecretFile.Value != "":
		return a.clientSecretFile.Invalid(noIssuer)
	case !hasIssuer && len(a.Scopes.Value) > 0:
		return a.Scopes.Invalid(noIssuer)
	case !a.Verifies() && a.Audience.Value != "":
		return a.Audience.Invalid(noVerifier)
	case !a.Verifies() && len(a.PrincipalClaims.Value) > 0:
		return a.PrincipalClaims.Invalid(noVerifier)
	}
	return nil
}

// A client secret is sent to the issuer, so a file that is named by mistake must not pass for one.
var clientSecretShape = regexp.MustCompile(`^[!-~]{1,512}$`)

// ClientSecret reads the secret of auth.client_id. It returns "" if there is none.
func (a Auth) ClientSecret() (string, error) {
	file := a.clientSecretFile.setting
	if file.Value == "" {
		return "", nil
	}
	if a.issuerWasFound { // a warning would come too late, as a login's first request holds the secret
		return "", a.Issuer.Invalid(errors.New("a job file, or a .holonomy.toml in the working directory, " +
			"may not choose who gets the client's secret; " +
			"set it in your own configuration file, or in one that --config names"))
	}
	data, err := readSecretFile(file)
	if err != nil {
		return "", err
	}
	text, err := charset.Decode(data)
	secret := strings.TrimSpace(string(text))
	if err != nil || !clientSecretShape.MatchString(secret) || strings.HasPrefix(secret, `{"`) {
		return "", file.invalid(errors.New("the file does not hold one word of at most 512 ASCII characters; " +
			"put the client's secret in it, with no JSON or other text around it"))
	}
	return secret, nil
}

// NeedForLogin refuses the first of some values that is not set.
func NeedForLogin(values ...Sourced[string]) error {
	for _, v := range values {
		if v.Value == "" {
			k, _ := nearest(v.setting.Key, keyName)
			return invalid("a login needs %s; set it in the configuration, or set %s", k.name, k.variable)
		}
	}
	return nil
}

// onlyFoundFilesGive reports whether a setting would have another value without the found files.
func onlyFoundFilesGive(setting Setting, layers []Layer) bool {
	k, _ := nearest(setting.Key, keyName)
	own, err := resolve(k, slices.DeleteFunc(slices.Clone(layers), func(l Layer) bool { return l.found }))
	return setting.Value != "" && (err != nil || own.Value != setting.Value)
}

// HashSecret reads the secret of the HASH mask. It returns nil if there is none.
func (p Policy) HashSecret() ([]byte, error) {
	file := p.hashSecretFile.setting
	if file.Value != "" {
		secret, err := readSecretFile(file)
		if err != nil {
			return nil, err
		}
		return checkSecret(secret, file)
	}
	secret := []byte(os.Getenv(hashSecretVariable))
	if len(bytes.TrimSpace(secret)) == 0 {
		return nil, nil
	}
	if file.Locked {
		return nil, invalid("%s is set, and the system's file locks %s; unset the variable, or ask the administrator",
			hashSecretVariable, file.Key)
	}
	return checkSecret(secret, Setting{Key: "the HASH secret", Source: hashSecretVariable})
}

func readSecretFile(file Setting) ([]byte, error) {
	secret, err := os.ReadFile(file.Value)
	if withPath, ok := errors.AsType[*fs.PathError](err); ok { // the path may be a misplaced secret
		err = withPath.Err
	}
	if err != nil {
		return nil, file.invalid(fmt.Errorf("%w; it must name a file that holds the secret", err))
	}
	return secret, nil
}

// checkSecret drops the space around a secret, so that a file and a variable give the same hashes.
func checkSecret(secret []byte, from Setting) ([]byte, error) {
	secret = bytes.TrimSpace(secret)
	if len(secret) < minHashSecretBytes {
		return nil, from.invalid(fmt.Errorf(
			"the secret must have at least %d bytes; make one with 'openssl rand -hex 32'", minHashSecretBytes))
	}
	return secret, nil
}
