# The image for the pods of `casa cluster template --kuberay`. It holds the packages that a run
# needs. casa itself travels with each job, so a change to casa needs no new image.
#
#   casa cluster template --dockerfile > Dockerfile
#   docker build --platform linux/amd64 --tag YOUR-REGISTRY/casa-node:@RAY@ - < Dockerfile
#   docker push YOUR-REGISTRY/casa-node:@RAY@
FROM @IMAGE@

ENV PIP_NO_CACHE_DIR=1 MLFLOW_DISABLE_TELEMETRY=true
RUN @INSTALL@
