package kube

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/access"
)

// The NATS users that are not services.
const (
	operator    = "operator"
	application = "application"
	system      = "system"
)

// NATS knows one password for a name. So each user has a second name, with this suffix, and its passwords alternate
// between the two. The name that is not in use has the hash closed, which no password has.
const (
	secondSuffix = "-b"
	closed       = "$2a$04$....................................................."
)

// serviceUsers have permissions and a prefix for replies of their own.
func serviceUsers() []string { return append(slices.Clone(app.Services), access.All) }

func users() []string { return append([]string{operator, application, system}, serviceUsers()...) }

func namesOf(user string) []string { return []string{user, user + secondSuffix} }

func variable(name, suffix string) string {
	return "SLUICE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_" + suffix
}

// hashVariable is where the NATS server finds the hash of a name's password.
func hashVariable(name string) string { return variable(name, "HASH") }

func (s *Secrets) setLogin(user, name string) error {
	secret := password()
	// A random password needs no slow hash, and all clients log in at once after a restart.
	hash, err := bcrypt.GenerateFromPassword([]byte(secret), bcrypt.MinCost)
	if err != nil {
		return err
	}
	s.set(serverSecret, hashVariable(name), string(hash))
	s.set("nats-"+user, "NATS_USER", name)
	s.set("nats-"+user, "NATS_PASSWORD", secret)
	if slices.Contains(serviceUsers(), user) {
		s.set("nats-"+user, "NATS_INBOX_PREFIX", access.InboxPrefix(user))
	}
	return nil
}

func (s *Secrets) addLogins() error {
	for _, user := range users() {
		// A login that is not a service's may have been moved to where it is used.
		kept := s.values[serverSecret][hashVariable(user)] != "" && !slices.Contains(serviceUsers(), user)
		if s.values["nats-"+user] == nil && !kept {
			if err := s.setLogin(user, user); err != nil {
				return err
			}
		}
		for _, name := range namesOf(user) {
			if s.values[serverSecret][hashVariable(name)] == "" {
				s.set(serverSecret, hashVariable(name), closed)
			}
		}
	}
	return nil
}

// spareName returns the user's name that is not in use, once it has seen that NATS takes the other.
func (s *Secrets) spareName(user string) (string, error) {
	login, hashes, names := s.values["nats-"+user], s.values[serverSecret], namesOf(user)
	if login == nil || hashes[hashVariable(names[1])] == "" {
		return "", fmt.Errorf("the Secret nats-%s or its second hash is missing; an install of an earlier release "+
			"needs 'sluice k8s secrets --missing' first", user)
	}
	used := slices.Index(names, login["NATS_USER"])
	hash := hashes[hashVariable(login["NATS_USER"])]
	if used < 0 || bcrypt.CompareHashAndPassword([]byte(hash), []byte(login["NATS_PASSWORD"])) != nil {
		return "", fmt.Errorf("the login in the Secret nats-%s is not one that %s has a hash of", user, serverSecret)
	}
	return names[1-used], nil
}

// RenewPasswords gives each user a new password under its other name. The old one works until Finish.
func (s *Secrets) RenewPasswords() error {
	for _, user := range users() {
		spare, err := s.spareName(user)
		if err != nil {
			return err
		}
		if s.values[serverSecret][hashVariable(spare)] != closed {
			return errors.New("the last change of passwords is not finished, and pods may still use the old ones; " +
				"restart NATS and the services, and then run 'sluice k8s renew finish'")
		}
		if err := s.setLogin(user, spare); err != nil {
			return err
		}
	}
	return nil
}

func (s *Secrets) withdrawPasswords() error {
	for _, user := range users() {
		open := 0
		for _, name := range namesOf(user) {
			if hash := s.values[serverSecret][hashVariable(name)]; hash != closed && hash != "" {
				open++
			}
		}
		if open < 2 {
			continue
		}
		spare, err := s.spareName(user)
		if err != nil {
			return err
		}
		s.set(serverSecret, hashVariable(spare), closed)
	}
	return nil
}
