# The two roles that the AWS launcher file names. Someone who may create roles runs this once:
#
#   casa cluster template --aws-roles > roles.yaml
#   aws cloudformation deploy --stack-name casa --template-file roles.yaml \
#       --capabilities CAPABILITY_NAMED_IAM --parameter-overrides Bucket=YOUR-BUCKET
AWSTemplateFormatVersion: "2010-09-09"
Description: Roles for the head and the workers of a casa cluster

Parameters:
  Bucket:
    Type: String
    Description: The name of the only bucket that the nodes may read and write, without s3://
    AllowedPattern: "[a-z0-9][a-z0-9.-]+"

Resources:
  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: casa-head
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}
  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: casa-head
      Roles: [{Ref: HeadRole}]

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: casa-worker
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}
  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: casa-worker
      Roles: [{Ref: WorkerRole}]

  UseTheBucket:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles: [{Ref: HeadRole}, {Ref: WorkerRole}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["s3:ListBucket", "s3:GetBucketLocation"]
            Resource: {"Fn::Sub": "arn:${AWS::Partition}:s3:::${Bucket}"}
          - Effect: Allow
            Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
            Resource: {"Fn::Sub": "arn:${AWS::Partition}:s3:::${Bucket}/*"}

  StartWorkers:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles: [{Ref: HeadRole}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - ec2:Describe*
              - ec2:RunInstances
              - ec2:CreateTags
              - ec2:StartInstances
              - ec2:StopInstances
              - ec2:TerminateInstances
            Resource: "*"
          # To start an instance with a role is to pass that role on.
          - Effect: Allow
            Action: iam:PassRole
            Resource: {"Fn::GetAtt": [WorkerRole, Arn]}
          # An ImageId of `resolve:ssm:` is looked up with the rights of whoever starts the instance.
          - Effect: Allow
            Action: ssm:GetParameters
            Resource: {"Fn::Sub": "arn:${AWS::Partition}:ssm:*::parameter/aws/service/*"}
          # An account's first spot instance creates this role.
          - Effect: Allow
            Action: iam:CreateServiceLinkedRole
            Resource:
              Fn::Sub: arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-service-role/spot.amazonaws.com/*
