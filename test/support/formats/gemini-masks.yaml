upstreams:
  gemini:
    capabilities:
      masks: true
