//go:build !unix

package pgtest

import "errors"

var errNotInstalled = errors.New("PostgreSQL cannot be started on this system: set " + dsnVariable)

func start() (string, error) { return "", errNotInstalled }
