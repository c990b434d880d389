/** What an official client keeps between the steps of a sign-in. `visits` are the URLs that it sent its user to. */
export function oauthProvider(redirectUrl, metadata) {
  const kept = {};
  const visits = [];
  const saver = (name) => (value) => void (kept[name] = value);
  return {
    visits,
    redirectUrl,
    clientMetadata: {
      client_name: 'Reader',
      redirect_uris: [redirectUrl],
      token_endpoint_auth_method: 'none',
      ...metadata,
    },
    clientInformation: () => kept.client,
    saveClientInformation: saver('client'),
    tokens: () => kept.tokens,
    saveTokens: saver('tokens'),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: saver('verifier'),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: saver('discovery'),
    invalidateCredentials: (name) => saver(name)(undefined),
    redirectToAuthorization: (url) => void visits.push(url),
  };
}
